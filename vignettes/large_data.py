# %% [markdown]
# # Large data
#
# We simulate a million deliveries whose true quantiles we know. Each takes 10 minutes plus 2 a
# kilometre, and then an exponential delay, whose mean is 1 minute a kilometre in the country and 3
# in the city.

# %%
import tempfile

import dask.dataframe as dd
import numpy as np
import pandas as pd

import qreg_toolkit as qt

rng = np.random.default_rng(0)
km, in_city = rng.uniform(1, 20, 1_000_000), rng.random(1_000_000) < 0.4
trips = pd.DataFrame(
    {
        "km": km,
        "area": pd.Categorical.from_codes(in_city.astype(int), ["country", "city"]),
        "minutes": 10 + 2 * km + rng.exponential(np.where(in_city, 3, 1) * km),
    }
)

# %% [markdown]
# ## In memory
#
# Nothing changes with size: the fit is exact, and uses every row.

# %%
formula = "minutes ~ km:area"
fit = qt.quantreg(formula, trips).fit(q=[0.5, 0.99])
slopes = fit.tidy().query("term != 'Intercept'")[["q", "term", "estimate", "std_error"]]
truth = 2 - np.log1p(-slopes["q"]) * np.where(slopes["term"].str.contains("city"), 3, 1)
print(slopes.assign(truth=truth).round(3))
fit.plot_bands("km", by="area", coverage=0.98)

# %% [markdown]
# Every slope is within 0.5% of the truth. A typical city delivery takes about 4
# minutes a kilometre, but a promise that holds 99 times in 100 needs about 16. The plot thins the
# points, and not the fit.
#
# ## Larger than memory
#
# Give the same call a Dask DataFrame. Each partition is read when needed, and returns only sums and
# the few rows near the fit. With a `distributed.Client`, that work runs on its cluster.

# %%
with tempfile.TemporaryDirectory() as folder:
    dd.from_pandas(trips, npartitions=4).to_parquet(folder)
    on_disk = dd.read_parquet(folder)

    promise = qt.quantreg(formula, on_disk).fit(q=0.99)
    print("largest difference:", (promise.params - fit.params[0.99]).abs().max())

    promised = on_disk.assign(limit=promise.predict(on_disk))  # Not yet computed.
    print("share late:", round(promised.eval("minutes > limit").mean().compute(), 4))

# %% [markdown]
# The coefficients are those found in memory, and 1% of the deliveries are later than promised.
# [Data larger than memory](../dask.md) lists what can be distributed, and what it costs.
