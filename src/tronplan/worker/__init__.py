"""Hands out the work that our tables hold, on DBOS's queues and schedules. The only importer of DBOS."""
