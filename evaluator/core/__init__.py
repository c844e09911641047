"""What every part of the evaluator shares: scores, results, names, errors, settings and storage."""
