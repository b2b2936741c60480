# %% [markdown]
# # Variance regression and prediction bands
#
# Given yesterday's maximum temperature in Melbourne, what range should we expect today? We fit to
# 1981–1987 and judge on the three years that follow.

# %%
import pandas as pd

import qreg_toolkit as qt

days = qt.read_table("data/melbourne.csv")
early, late = days[:2555], days[2555:]

constant = qt.glm("today ~ yesterday", early).fit()
check = qt.compare({"least squares": constant}, late)
print(check.coverage_by("yesterday", bins=[0, 15, 20, 25, 30, 50]).round(2))

# %% [markdown]
# The least-squares 90% band never misses after a cold day, and misses one day in three after a hot
# one. Overall it covers 91%, which hides both faults.
#
# ## Model the variance
#
# `mean_variance` fits the mean, then regresses the squared residuals with a log link.

# %%
curve = "today ~ ns(yesterday, df=4)"
normal = qt.mean_variance(curve, early).fit()
normal.plot_variance()

# %% [markdown]
# The standard deviation climbs from 1.5 °C to over 9 °C. Is the normal shape right too?

# %%
normal.plot_diagnostics(late)

# %% [markdown]
# The residuals are now level along yesterday's temperature, but the worm plot is a U: the errors
# are skewed to the right. `errors="empirical"` keeps the mean and the variance and takes the shape
# from the residuals. Quantile regression lets the shape change as well.

# %%
quantiles = qt.quantreg(curve, early).fit()
models = {
    "least squares": constant,
    "normal errors": normal,
    "empirical errors": qt.mean_variance(curve, early, errors="empirical").fit(),
    "quantiles": quantiles,
}
comparison = qt.compare(models, late)
print(comparison.summary())
comparison.plot()

# %% [markdown]
# All three new bands hold their coverage in the heat, and are narrower on average than the
# constant one. The curved mean and the variance bring over nine tenths of the gain; the shape
# brings the rest. Only the quantile model can see that a hot day is followed by another or by a
# cool change, and seldom by anything between:

# %%
quantiles.plot_distribution(pd.DataFrame({"yesterday": [15, 25, 36]}), kind="density")

# %% [markdown]
# ## If you must keep the wrong model
#
# Conformal calibration mends a band's coverage with rows that the fit has not seen. We calibrate
# warm and cool days apart on two years, and check on the last.

# %%
bands = qt.conformalize(constant, late[:730], by=lambda rows: rows["yesterday"] > 25)
last = late[730:]
covered = pd.DataFrame(
    {
        name: last["today"].between(*model.predict_interval(last).to_numpy().T)
        for name, model in {"as fitted": constant, "calibrated": bands}.items()
    }
)
print(covered.groupby(last["yesterday"].gt(25).rename("warm")).mean().round(2))

# %% [markdown]
# Coverage after warm days rises from 77% to 95%. The guarantee is for exchangeable rows, which
# successive days are only roughly, so a check like this one is worth making.
