"""From a solver's point to a proved answer: the polish, the recovery and the certificate."""

from svmqp.kkt.certificate import Certificate

__all__ = ["Certificate"]
