#include "sim/policies/forecast/expected_returns.h"

#include <gsl/gsl_linalg.h>
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/policies/reuse/reuse.h"

/* All in pools. The regression gives the change in demand. */
enum {
    TERM_NOW,
    TERM_MEAN,
    TERM_WAITING,
    TERM_PLAIN_CHANGE,
    TERM_EARLY_RETURNS, /* in the first half of the horizon: many will have left again */
    TERM_LATE_RETURNS,
    TERMS
};

enum {
    MAX_PREFIXES = 256 /* the youngest; older ones are the least likely to return */
};

#define KEPT_SHARE 0.998 /* of the evidence, at each outcome */
#define RIDGE 0.05       /* draws the forecast towards "same as now" until there is evidence */

typedef struct {
    bool made;
    double terms[TERMS];
} ForecastTerms;

struct ExpectedReturns {
    KvsimHost *host;
    const Reuse *reuse;
    bool enabled;
    ForecastTerms latest, kept;
    double products[TERMS][TERMS], outcomes[TERMS]; /* the normal equations */
    double weights[TERMS];
};

static void count_returns(const Reuse *reuse, int64_t horizon_ns, double pool_blocks, double *terms)
{
    const int64_t now_ns = reuse_now_ns(reuse);
    IdlePrefix idle = {0};
    for (int32_t i = 0; i < MAX_PREFIXES && history_older_idle(reuse->history, &idle); i++) {
        const double early = history_return_chance(reuse->history, &idle, now_ns, horizon_ns / 2);
        const double chance = history_return_chance(reuse->history, &idle, now_ns, horizon_ns);
        terms[TERM_EARLY_RETURNS] += early * idle.blocks / pool_blocks;
        terms[TERM_LATE_RETURNS] += (chance - early) * idle.blocks / pool_blocks;
    }
}

double expected_returns_forecast(ExpectedReturns *returns, PlainForecast plain, int64_t horizon_ns)
{
    if (!returns->enabled || returns->reuse->history == NULL) {
        return plain.forecast_blocks;
    }
    const KvsimState state = returns->host->state(returns->host);
    const double pool = (double)state.total_blocks;
    returns->latest = (ForecastTerms){
        true,
        {[TERM_NOW] = plain.now_blocks / pool,
         [TERM_MEAN] = plain.mean_blocks / pool,
         [TERM_WAITING] = (double)state.waiting_blocks / pool,
         [TERM_PLAIN_CHANGE] = (plain.forecast_blocks - plain.now_blocks) / pool},
    };
    count_returns(returns->reuse, horizon_ns, pool, returns->latest.terms);
    double change = 0;
    for (int term = 0; term < TERMS; term++) {
        change += returns->weights[term] * returns->latest.terms[term];
    }
    return MAX(plain.now_blocks + change * pool, 0);
}

void expected_returns_keep_latest(ExpectedReturns *returns)
{
    returns->kept = returns->latest;
}

/* The ridge grows with the diagonal, so that rounding cannot make the matrix singular. */
static void solve(ExpectedReturns *returns)
{
    double products[TERMS][TERMS];
    memcpy(products, returns->products, sizeof products);
    memcpy(returns->weights, returns->outcomes, sizeof returns->weights);
    for (int term = 0; term < TERMS; term++) {
        products[term][term] = products[term][term] * (1 + 1e-6) + RIDGE;
    }
    gsl_matrix_view matrix = gsl_matrix_view_array(&products[0][0], TERMS, TERMS);
    gsl_vector_view weights = gsl_vector_view_array(returns->weights, TERMS);
    gsl_linalg_cholesky_decomp1(&matrix.matrix);
    gsl_linalg_cholesky_svx(&matrix.matrix, &weights.vector);
}

void expected_returns_learn(ExpectedReturns *returns, double demand_blocks)
{
    if (!returns->kept.made) {
        return;
    }
    const double *terms = returns->kept.terms;
    const double pool = (double)returns->host->state(returns->host).total_blocks;
    const double change = demand_blocks / pool - terms[TERM_NOW];
    for (int row = 0; row < TERMS; row++) {
        returns->outcomes[row] = returns->outcomes[row] * KEPT_SHARE + terms[row] * change;
        for (int column = 0; column < TERMS; column++) {
            double *product = &returns->products[row][column];
            *product = *product * KEPT_SHARE + terms[row] * terms[column];
        }
    }
    solve(returns);
}

static void *create(KvsimHost *host)
{
    ExpectedReturns *returns = host->allocate(host, 1, sizeof *returns);
    returns->host = host;
    returns->reuse = host->state_of(host, &common_reuse);
    returns->enabled = host->parameter(host, "expected_returns") != 0;
    return returns;
}

const KvsimPart common_expected_returns = {
    .name = "expected-returns",
    .summary = "counts the conversations that are about to come back in the demand forecast",
    .decision = KVSIM_COMMON,
    .parameters =
        (const KvsimParameter[]){{"expected_returns", 1, .choices = "off|on",
                                  .help = "they count over a horizon of 4 s or more; off is never"},
                                 {0}},
    .uses = (const KvsimPart *const[]){&common_reuse, NULL},
    .create = create,
};
