"""What tables call the clinical fields and their categories."""

import re

from pulseward.files.cases.clinical_units import split_unit

UCI_HEADERS = {
    "age": "age",
    "sex": "sex",
    "chest_pain": "cp",
    "resting_bp": "trestbps",
    "cholesterol": "chol",
    "high_fasting_glucose": "fbs",
    "resting_ecg": "restecg",
    "exercise_max_hr": "thalach",
    "exercise_angina": "exang",
    "st_depression": "oldpeak",
    "st_slope": "slope",
    "vessels": "ca",
    "thallium": "thal",
}
"""In the order of the UCI files, whose last column is the label."""

_KAGGLE_HEADERS = {
    "trtbps": "resting_bp",
    "thalachh": "exercise_max_hr",
    "thalch": "exercise_max_hr",
    "exng": "exercise_angina",
    "slp": "st_slope",
    "caa": "vessels",
    "thall": "thallium",
}
PUBLIC_HEADERS = {header: field for field, header in UCI_HEADERS.items()} | _KAGGLE_HEADERS
"""The headers of the public files, under which numbers may be taken for their codes."""

HEADERS = {
    **{field: field for field in UCI_HEADERS},
    **PUBLIC_HEADERS,
    "gender": "sex",
    "chest_pain_type": "chest_pain",
    "resting_blood_pressure": "resting_bp",
    "serum_cholesterol": "cholesterol",
    "fasting_bs": "high_fasting_glucose",
    "fasting_blood_sugar": "high_fasting_glucose",
    "max_hr": "exercise_max_hr",
    "max_heart_rate": "exercise_max_hr",
    "exercise_induced_angina": "exercise_angina",
    "num_major_vessels": "vessels",
}

CATEGORIES: dict[str, dict[str, tuple[str, ...]]] = {
    "sex": {"female": ("f", "woman", "fmale"), "male": ("m", "man")},
    "chest_pain": {
        "typical": ("typical angina", "typ angina", "ta"),
        "atypical": ("atypical angina", "atyp angina", "ata"),
        "non_anginal": ("non-anginal pain", "non-angina", "nap"),
        "asymptomatic": ("asympt", "asy", "no pain"),
    },
    "resting_ecg": {
        "normal": (),
        "st_t_abnormality": ("ST-T wave abnormality", "ST-T abnormal", "ST-T", "st"),
        "lv_hypertrophy": ("left ventricular hypertrophy", "left vent hyper", "hypertrophy", "lvh"),
    },
    "st_slope": {"up": ("upsloping", "upslope"), "flat": ("horizontal",), "down": ("downsloping", "downslope")},
    "thallium": {
        "normal": (),
        "fixed": ("fixed defect",),
        "reversible": ("reversible defect", "reversable", "reversable defect"),
    },
}


def letters(text: str) -> str:
    """
    >>> letters("Non-anginal pain") == letters("NonAnginalPain")
    True
    """
    return re.sub(r"[\W_]+", "", text.casefold())


_FIELD_BY_HEADER = {letters(header): field for header, field in HEADERS.items()}
_WORD_BY_SPELLING = {
    (field, letters(spelling)): word
    for field, words in CATEGORIES.items()
    for word, others in words.items()
    for spelling in (word, *others)
}


def bare_header(header: str) -> str:
    """
    >>> bare_header("Resting BP (mmHg)")
    'restingbp'
    """
    return letters(split_unit(re.sub(r"[(\[].*[)\]]$", "", header).rstrip())[0])


def field_called(header: str) -> str | None:
    return _FIELD_BY_HEADER.get(bare_header(header))


def category_called(field: str, spelling: str) -> str | None:
    return _WORD_BY_SPELLING.get((field, letters(spelling)))
