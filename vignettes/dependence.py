# %% [markdown]
# # Dependence that a regression misses
#
# In these simulated data, Y has mean 0 and variance 1 at every x. Yet it is one hump on the left
# and two on the right.

# %%
import numpy as np
import pandas as pd

import qreg_toolkit as qt

rng = np.random.default_rng(0)
x = rng.uniform(0, 1, 4000)
gap = 0.95 * x
y = rng.choice([-1, 1], len(x)) * gap + np.sqrt(1 - gap**2) * rng.normal(size=len(x))
data = pd.DataFrame({"x": x, "y": y})

print("slope of the mean: p =", qt.glm("y ~ x", data).fit().pvalues["x"].round(2))
spread = qt.mean_variance("y ~ x", data).fit().test_constant_variance()
print("constant variance: p =", round(spread.pvalue, 2))

# %% [markdown]
# Neither regression finds anything, and both are right about what they test.
#
# ## The map
#
# The dependence map estimates $\log[p(y \mid x) / p(y)]$, which is 0 everywhere only under
# independence.

# %%
qt.dependence_map("y ~ x", data, rng=0).plot()

# %% [markdown]
# It rejects independence, and says where: at large x, values near 0 are rarer than usual and values
# near ±1 are commoner. Strong colours at the top and bottom rest on few rows and are not outlined.
# A local estimator, which assumes no model, shows the same thing.

# %%
nearby = qt.local("y ~ x", data).fit()
nearby.plot_distribution(pd.DataFrame({"x": [0.1, 0.95]}), kind="density")

# %% [markdown]
# ## Real weather
#
# A regression of Melbourne's maximum temperature on the day before's says that heat follows heat.

# %%
days = qt.read_table("data/melbourne.csv")
qt.dependence_map("today ~ yesterday", days, rng=0).plot()

# %% [markdown]
# The blue diagonal agrees. But the right side is pale, not red, down to 20 °C: after a very hot day
# a mild one is as likely as it ever is. Counting confirms it. (Neighbouring days are not
# independent rows, so take the outlines here as a guide.)

# %%
after_heat = days.loc[days["yesterday"] > 35, "today"]
print(pd.cut(after_heat, [0, 26, 32, 50]).value_counts(sort=False))

# %% [markdown]
# The mean after a day above 35 °C lies in the middle class, which is the rarest of the three.
