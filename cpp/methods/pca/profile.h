// What a few rows of the data tell of its spectrum.
#pragma once

#include "linalg/outlook.h"
#include "linalg/view.h"

namespace dimfold {

// The defaults stand where the data is too small to tell.
struct Profile : Outlook {
  double concentration = 0;
  // The shares of the variance beyond about 6 and 14 components, or -1 if the rows are too short.
  double early = -1, late = -1;

  bool collapses() const { return late == 0; }
  // About how many components hold this share of the variance. It may be infinite.
  double count_for(double fraction) const;
};

// For a fit of `count` components, or of a number yet unknown if that is negative.
Profile profile_of(const View& x, Index count);

}  // namespace dimfold
