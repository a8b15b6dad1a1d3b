"""The risk of coronary artery disease: its models, how they are evaluated, stored and explained."""
