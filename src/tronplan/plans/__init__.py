"""Creates plans, admits them, finds duplicates, resumes and reports."""
