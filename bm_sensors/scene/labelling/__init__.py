"""How shapes get their instances and classes: names, patterns and the taxonomy."""
