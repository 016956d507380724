"""The document of each kind of result."""

from crossbar.errors import InputError
from crossbar.fitting.device import DeviceFit
from crossbar.report.board import board_document
from crossbar.report.comparison import comparison_document
from crossbar.report.document import Document
from crossbar.report.fit import fit_document
from crossbar.report.learning import training_document
from crossbar.report.model import model_document
from crossbar.report.optimum import optimum_document
from crossbar.report.recognition import recognition_document
from crossbar.report.studies import design_document, explanation_document, sweep_document
from crossbar.studies.board_results import BoardStudy
from crossbar.studies.comparison import Comparison
from crossbar.studies.design import Design
from crossbar.studies.explain import Explanation
from crossbar.studies.models import ModelComparison
from crossbar.studies.optimise import Optimum
from crossbar.studies.recognition import Recognition
from crossbar.studies.sweep import Sweep
from crossbar.training.result import OnChipTraining

Result = (
    Comparison
    | ModelComparison
    | Sweep
    | Explanation
    | Design
    | Optimum
    | Recognition
    | BoardStudy
    | OnChipTraining
    | DeviceFit
)


def document_of(result: Result) -> Document:
    """What there is to say about a result."""
    match result:
        case Comparison():
            return comparison_document(result)
        case ModelComparison():
            return model_document(result)
        case Sweep():
            return sweep_document(result)
        case Explanation():
            return explanation_document(result)
        case Design():
            return design_document(result)
        case Optimum():
            return optimum_document(result)
        case Recognition():
            return recognition_document(result)
        case BoardStudy():
            return board_document(result)
        case OnChipTraining():
            return training_document(result)
        case DeviceFit():
            return fit_document(result)
    raise InputError(f"there is no report for a {type(result).__name__}")
