# %% [markdown]
# # Conditional CDFs, the inverse transform, and simulating (X, Y)
#
# A fit is a distribution of Y for each x. That answers questions about probabilities, and can
# generate new data. We model Engel's food spending on the log scale and return to francs.

# %%
import matplotlib.pyplot as plt
import pandas as pd

import qreg_toolkit as qt

engel = qt.read_table("data/engel.csv")
fit = qt.quantreg("log(foodexp) ~ log(income)", engel).fit().back_transform()

households = pd.DataFrame({"income": [500, 1000, 2000]})
spending = fit.get_distribution(households)
print(spending.cdf(600).round(3))
fit.plot_distribution(households)

# %% [markdown]
# Spending at most 600 francs is all but certain on an income of 500, has a chance of 31% on 1,000,
# and is all but unknown on 2,000.
#
# ## The inverse transform
#
# If $U$ is uniform, $Q(U \mid x)$ has the distribution $F(y \mid x)$. Each draw starts on the
# vertical axis, crosses to the curve and drops. Steep parts catch the most.

# %%
fit.plot_distribution(households[1:2], kind="draws")

# %% [markdown]
# `simulate` does this for every row, and its draws agree with the probabilities above.

# %%
draws = fit.simulate(households, nsim=10_000, rng=0)
print((draws <= 600).mean(axis=1).round(3).to_numpy())

# %% [markdown]
# ## Pairs
#
# With a distribution for income too, two uniforms give a whole household: the first picks an income
# and the second its spending.

# %%
both = qt.joint(fit)
simulated = both.sample(len(engel), rng=0)

figure, panels = plt.subplots(1, 2, figsize=(8, 3.5), sharex=True, sharey=True, layout="tight")
for ax, rows, title in zip(panels, (engel, simulated), ("Observed", "Simulated"), strict=True):
    ax.scatter(rows["income"], rows["foodexp"], s=8, alpha=0.6)
    ax.set(title=title, xlabel="income", xlim=(0, 3000), ylim=(0, 2200))
panels[0].set_ylabel("foodexp")

# %% [markdown]
# The two clouds look alike. The joint distribution also gives probabilities without simulation:
# 12% of households have an income of at most 1,000 and spend over 600, against 14% in the sample.

# %%
print(round(both.prob(y=(600, None), x={"income": (None, 1000)}), 3))
print(round(((engel["foodexp"] > 600) & (engel["income"] <= 1000)).mean(), 3))

# %% [markdown]
# ## A counterfactual
#
# Another distribution of X gives another distribution of Y. Suppose that every income rose by 200
# francs and households then spent as those with that income do now.

# %%
richer = qt.joint(fit, engel.assign(income=engel["income"] + 200))
print(both.marginal.cdf(400).round(3), richer.marginal.cdf(400).round(3))

# %% [markdown]
# The share that spends at most 400 francs on food would fall from 20% to 3%. That is a causal
# claim only if the supposition holds, which these data cannot show.
