"""Standing orders and monitors: a trigger, then an ordinary intent or a notice."""
