"""One file for each action. Importing the file adds it to `ACTIONS`, in the order in which users see them."""

# ruff: noqa: F401, I001
from tronplan.actions import transfer_trx
from tronplan.actions import transfer_trc20
from tronplan.actions import swap
from tronplan.actions import approve
from tronplan.actions import call_contract
from tronplan.actions import buy_resource
from tronplan.actions import stake
from tronplan.actions import unstake
from tronplan.actions import cancel_unstake
from tronplan.actions import withdraw_unstaked
from tronplan.actions import claim_rewards
from tronplan.actions import delegate
from tronplan.actions import undelegate
from tronplan.actions import vote
