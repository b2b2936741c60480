# %% [markdown]
# # A centile chart
#
# A growth reference says where a child stands among others of the same age. We make one for body
# mass index from 7,294 Dutch boys. BMI changes fastest in infancy, so the curves are smooth in the
# cube root of age.

# %%
import pandas as pd

import qreg_toolkit as qt

boys = qt.read_table("data/dutch_boys.csv")
curve = "s(age**(1/3))"

normal = qt.mean_variance(f"bmi ~ {curve}", boys).fit()
lms = qt.mean_variance(f"bmi ~ {curve}", boys, errors="box-cox", skewness=f"~ {curve}").fit()
print(pd.DataFrame({"normal": normal.centile_shares(), "LMS": lms.centile_shares()}).round(3))

# %% [markdown]
# BMI is skewed, so with normal errors only 1% of the boys lie below the 3rd centile, and two in
# three of those who belong there would be missed. The LMS method adds a curve for the skewness, and
# its shares are right.

# %%
lms.plot_centiles()

# %% [markdown]
# The median peaks at 17.4 just before the first birthday, falls to 15.4 at six, and then climbs.
# Each of the three curves chose its own smoothness:

# %%
lms.plot_terms()

# %% [markdown]
# The relative spread is greatest at about 13. The skewness is strongest, which is to say the power
# lowest, at about 9.
#
# ## Placing a child
#
# A BMI of 19 is high at one, very high at five and a half, and below the median at sixteen.

# %%
children = pd.DataFrame({"age": [1, 5.5, 16], "bmi": 19.0})
print(children.join(lms.centiles(children)).round(2))

# %% [markdown]
# ## How far out can it be trusted?

# %%
lms.plot_diagnostics()

# %% [markdown]
# The worm is flat between z-scores of −2 and 2. Beyond that, and most of all on the left, the data
# have heavier tails than the model, so a z-score of −3 is less rare than it sounds.
#
# Quantile regression assumes no shape. Out of sample it does no better, which is good evidence
# that three curves are enough for the customary centiles.

# %%
free = qt.quantreg(f"bmi ~ {curve}", boys).fit()
comparison = qt.compare({"normal": normal, "LMS": lms, "quantiles": free}, cv=3)
print(comparison.table[["pinball", "difference", "difference_se"]].round(4))
