"""What a name can mean: a unit, a constant or a variable."""
