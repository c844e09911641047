"""Statistics: arrays in, arrays out. NaN stands for an unscored cell or an undefined figure."""
