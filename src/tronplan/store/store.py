"""All our tables, over one database."""

from tronplan.model.clock import SYSTEM_CLOCK, Clock
from tronplan.store.admission import Admission
from tronplan.store.channels import ChannelStore
from tronplan.store.database import Database
from tronplan.store.history import HistoryStore
from tronplan.store.holds import HoldStore
from tronplan.store.incoming import IncomingStore
from tronplan.store.lines import LineStore
from tronplan.store.notices import NoticeStore
from tronplan.store.payees import PayeeStore
from tronplan.store.plans import PlanStore
from tronplan.store.prices import PriceStore
from tronplan.store.rentals import RentalStore
from tronplan.store.rules import RuleStore
from tronplan.store.rules_usage import UsageStore
from tronplan.store.runs import RunStore
from tronplan.store.tally import catch_up
from tronplan.store.wallet_tokens import WalletTokenStore
from tronplan.store.workers import Workers


class Store:
    def __init__(self, url: str, clock: Clock = SYSTEM_CLOCK) -> None:
        self.database = Database(url, clock)
        catch_up(self.database)
        self.plans = PlanStore(self.database)
        self.admission = Admission(self.database)
        self.runs = RunStore(self.database)
        self.lines = LineStore(self.database)
        self.holds = HoldStore(self.database)
        self.rentals = RentalStore(self.database)
        self.payees = PayeeStore(self.database)
        self.wallet_tokens = WalletTokenStore(self.database)
        self.history = HistoryStore(self.database)
        self.incoming = IncomingStore(self.database)
        self.workers = Workers(self.database)
        self.prices = PriceStore(self.database)
        self.rules = RuleStore(self.database)
        self.usage = UsageStore(self.database)
        self.notices = NoticeStore(self.database)
        self.channels = ChannelStore(self.database)

    def close(self) -> None:
        self.database.close()
