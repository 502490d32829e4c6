"""What can be asked of tronplan, by any face."""
