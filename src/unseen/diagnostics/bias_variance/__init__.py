"""Whether a model underfits or overfits, whether more rows would help, and the next step."""

from unseen.diagnostics.bias_variance.context import DiagnosisContext
from unseen.diagnostics.bias_variance.diagnosis import DiagnosisConfig, diagnose_model

__all__ = ["DiagnosisConfig", "DiagnosisContext", "diagnose_model"]
