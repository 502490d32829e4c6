"""Notices to the operator, through Apprise or a signed webhook. Storing and retrying them is the caller's job."""

from tronplan.notify.notice import DeliveryFailed, Notice
from tronplan.notify.notifier import Notifier

__all__ = ["DeliveryFailed", "Notice", "Notifier"]
