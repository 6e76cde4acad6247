"""The linear algebra of the active-set method, in three forms."""

from svmqp.kkt.faces.base import Face, Move
from svmqp.kkt.faces.cholesky import CholeskyFace
from svmqp.kkt.faces.qr import QRFace
from svmqp.kkt.faces.ridge import RidgeFace

__all__ = ["CholeskyFace", "Face", "Move", "QRFace", "RidgeFace"]
