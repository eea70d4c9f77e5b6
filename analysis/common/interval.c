#include "analysis/common/interval.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

Interval interval_of(const double *values, size_t count, double confidence)
{
    const double mean = gsl_stats_mean(values, 1, count);
    if (count < 2) {
        return (Interval){mean, mean, mean};
    }
    const double standard_error = gsl_stats_sd_m(values, 1, count, mean) / sqrt((double)count);
    const double half =
        gsl_cdf_tdist_Qinv((1 - confidence) / 2, (double)count - 1) * standard_error;
    return (Interval){mean, mean - half, mean + half};
}
