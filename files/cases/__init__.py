"""Tables of patients, one to a row, to train on or to predict for."""
