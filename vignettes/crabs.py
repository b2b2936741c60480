# %% [markdown]
# # Horseshoe crabs: four models of a count
#
# A nesting female horseshoe crab may attract extra males, called satellites. Do wider females
# attract more, and how many should we expect? We have 173 crabs.

# %%
import textwrap
import warnings

import qreg_toolkit as qt

crabs = qt.read_table("data/crabs.csv")
formula = "satellites ~ width"

with warnings.catch_warnings(record=True, action="always") as caught:
    poisson = qt.glm(formula, crabs, "poisson").fit()
print(textwrap.fill(str(caught[0].message), 80))
poisson.plot_rootogram()

# %% [markdown]
# The Poisson fit warns of overdispersion, and the rootogram shows where. A bar that hangs below 0
# is a count that is more common than predicted: 36% of the crabs have no satellite, and the model
# expects 8%.
#
# ## Negative binomial

# %%
negative_binomial = qt.glm(formula, crabs, "negative_binomial").fit()
print(qt.table({"Poisson": poisson, "negative binomial": negative_binomial}))
negative_binomial.plot_rootogram()

# %% [markdown]
# A centimetre of width goes with about a fifth more satellites in both, but the honest standard
# error is twice the Poisson's. The zeros fit far better. There are still too few crabs with one or
# two satellites and too many with four to six: they seem to come in groups or not at all.
#
# ## No distribution
#
# A straight median line is of no use here, since it gives a small crab −1.19 satellites. Quantile
# regression for counts predicts whole numbers.

# %%
print(qt.quantreg(formula, crabs).fit().predict({"width": [21]}).item())
quantiles = qt.quantreg_counts(formula, crabs).fit(q=[0.25, 0.5, 0.9])
print(qt.table(quantiles, terms=["width"]))

# %% [markdown]
# Width matters about three times as much at the lower quartile and the median as at the top. Wide
# females are seldom alone, but narrow ones can draw a crowd too.
#
# A local fit assumes no curve either, and answers from the crabs of similar width.

# %%
models = {
    "Poisson": poisson,
    "negative binomial": negative_binomial,
    "local": qt.local(formula, crabs).fit(),
    "quantiles": quantiles,
}
comparison = qt.compare(models, score="crps")
print(comparison.table[["crps", "difference", "difference_se", "coverage"]].round(3))
comparison.plot()

# %% [markdown]
# ## The choice
#
# The Poisson is clearly worst, and its 90% band holds 83%. The other three are within about a
# standard error of each other. The negative binomial is the simplest to report. The quantiles say
# more about how width acts. The local fit is the safest among the few widest crabs, where the two
# exponential curves run away from the data.
