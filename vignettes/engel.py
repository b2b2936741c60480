# %% [markdown]
# # Engel: the mean against the quantiles
#
# In 1857 Ernst Engel used the budgets of 235 Belgian working-class households to argue that the
# share of income spent on food falls as income rises. We fit least squares and three other models
# of food spending, see what each says, and find out which to trust.

# %%
from pathlib import Path

import qreg_toolkit as qt

engel = qt.read_table("data/engel.csv")
formula = "foodexp ~ income"

# %% [markdown]
# ## One line is not enough
#
# Least squares gives one slope, and a band that is as wide for the poor as for the rich.

# %%
least_squares = qt.glm(formula, engel).fit()
least_squares.plot_bands()

# %% [markdown]
# The band is far too wide on the left and too narrow on the right. Quantile regression gives each
# level a line of its own.

# %%
quantiles = qt.quantreg(formula, engel).fit(q=[0.1, 0.5, 0.9])
print(quantiles.summary())

# %% [markdown]
# - **The low quantile** is the frugal end. Nine households in ten spend more than this line, which
#   rises by 0.40 francs for each franc of income.
# - **The median** is the typical household, at 0.56.
# - **The high quantile** is the lavish end, which one household in ten exceeds. It rises by 0.69.
#
# These are statements about the distribution at each income, not about one household, whose rank
# may change with its income. The slopes differ by far more than chance allows:

# %%
print(quantiles.test_equal_slopes())
quantiles.plot_coefficients(q=[0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])

# %% [markdown]
# The least-squares slope, 0.49, lies below the median's. One rich household that spent little on
# food pulls it down, and has no such hold on a quantile.
#
# ## Two models of the spread
#
# If the spread grows in proportion to the mean, a gamma GLM says so with one extra parameter. The
# identity link keeps the mean a straight line.

# %%
gamma = qt.glm(formula, engel, "gamma", link="identity").fit()
print(gamma.summary())

# %% [markdown]
# A mean-then-variance model lets the data say how fast the spread grows.

# %%
two_stage = qt.mean_variance(formula, engel, variance="~ log(income)").fit(iterate=True)
print(two_stage.summary())

# %% [markdown]
# ## Which to trust
#
# Each model is fitted again on four fifths of the households and scored on the rest.

# %%
comparison = qt.compare(
    {
        "least squares": least_squares,
        "quantiles": quantiles,
        "gamma": gamma,
        "mean, then variance": two_stage,
    }
)
print(comparison.summary())
figure = comparison.plot()
Path("output").mkdir(exist_ok=True)
figure.savefig("output/engel.png", dpi=150)

# %% [markdown]
# Least squares is clearly worst. Its band looks fine overall and misses over a third of the
# richest households. The other three are too close for 235 rows to tell apart. Report the quantiles
# if you want no assumption about the shape, and the gamma model if you want three parameters.
