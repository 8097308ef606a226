"""Checking gradients against finite differences, and tracing NaN to its source."""

from autograd_mini.check.anomaly import AnomalyError, detect_anomaly
from autograd_mini.check.gradients import gradcheck
from autograd_mini.check.report import GradcheckError, Report, Row

__all__ = ["AnomalyError", "GradcheckError", "Report", "Row", "detect_anomaly", "gradcheck"]
