"""The coded concepts and units of the segmentations and the report."""

from pydicom.sr.coding import Code

from cardiac4d.core.table import Row

PRODUCT = "Cardiac4D"
LOCAL_SCHEME = "99CARDIAC4D"
SERIES_NUMBERS = {"ed": 9001, "es": 9002, "report": 9003}

EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
PHASES = {"ed": Code("416190007", "SCT", "End diastole"), "es": Code("416430001", "SCT", "End systole")}
STRUCTURE_CODES = {
    "lv": Code("87878005", "SCT", "Left ventricle"),
    "myo": Code("49848007", "SCT", "Left ventricle myocardium"),
    "rv": Code("53085002", "SCT", "Right ventricle"),
}

_CONCEPTS = {
    "lv.ef_percent": Code("8811-2", "LN", "Left ventricular ejection fraction by MR"),
    "lv.edv_ml": Code("8821-1", "LN", "Left Ventricular ED Volume"),
    "lv.esv_ml": Code("8823-7", "LN", "Left Ventricular ES Volume"),
    "lv.sv_ml": Code("90096001", "SCT", "Stroke Volume"),
    "lv.sv_ml_per_m2": Code("277381004", "SCT", "Stroke Index"),
    "lv.co_l_per_min": Code("82799009", "SCT", "Cardiac Output"),
    "lv.co_l_per_min_per_m2": Code("54993008", "SCT", "Cardiac Index"),
    "lv.peak_ejection_ml_per_s": Code("122616", "DCM", "Peak Ejection Rate"),
    "lv.peak_filling_ml_per_s": Code("122618", "DCM", "Peak Filling Rate"),
    "lv.mass_g": Code("18087-7", "LN", "Left Ventricle Mass"),
    "rv.ef_percent": Code("8818-7", "LN", "Right ventricular ejection fraction by MR"),
    "rv.edv_ml": Code("8822-9", "LN", "Right Ventricular ED Volume"),
    "rv.esv_ml": Code("8824-5", "LN", "Right Ventricular ES Volume"),
    "rv.sv_ml": Code("429483009", "SCT", "RV Stroke Volume"),
    "rv.sv_ml_per_m2": Code("429619008", "SCT", "RV Stroke Index"),
    "rv.co_l_per_min": Code("428628004", "SCT", "RV Cardiac Output"),
    "rv.co_l_per_min_per_m2": Code("427990004", "SCT", "RV Cardiac Index"),
    "heart_rate_bpm": Code("8867-4", "LN", "Heart rate"),
    "height_cm": Code("8302-2", "LN", "Patient Height"),
    "weight_kg": Code("29463-7", "LN", "Patient Weight"),
    "bsa_m2": Code("8277-6", "LN", "Body Surface Area"),
}


def concept(row: Row) -> Code:
    """A number with no standard code has its key in the local scheme."""
    return _CONCEPTS.get(row.key, Code(row.key, LOCAL_SCHEME, row.name))


def unit(row: Row) -> Code:
    ucum = "{H.B.}/min" if row.unit == "bpm" else row.unit.replace("²", "2")
    return Code(ucum, "UCUM", ucum)
