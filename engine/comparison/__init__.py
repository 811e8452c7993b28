"""Several methods on one model, measured against a reference.

The commands, the views and sweeps all make a `ComparisonPlan`, and `execute` it into a `Comparison`.
"""

from engine.comparison.answers import Comparison
from engine.comparison.executor import Event, execute
from engine.comparison.plan import ComparisonPlan, Policy, plan_comparison

__all__ = ["Comparison", "ComparisonPlan", "Event", "Policy", "execute", "plan_comparison"]
