"""Where energy and bandwidth are rented: one adapter per provider, their prices, and the choice among them."""
