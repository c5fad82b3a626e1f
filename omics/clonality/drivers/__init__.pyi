from .selection import DriverSelector as DriverSelector, any_mutated as any_mutated, mutation_status as mutation_status
