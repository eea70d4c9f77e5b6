#include "sim/policies/forecast/expected_returns.h"

#include <gsl/gsl_linalg.h>
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/policies/forecast/working_set.h"
#include "sim/policies/reuse/reuse.h"
#include "sim/timing/step_model.h"

/* All in pools. The regression gives the change in demand. */
enum {
    TERM_NOW,
    TERM_MEAN,
    TERM_WAITING,
    TERM_HELD,     /* by working-set admission, so they stay longer than others that wait */
    TERM_PROMISED, /* to prefills under way, which count only the blocks of their chunks so far */
    TERM_PLAIN_CHANGE,
    TERM_EARLY_RETURNS, /* in the first half of the horizon: many will have left again */
    TERM_LATE_RETURNS,
    TERM_EVICTED_RETURNS, /* too old to be cached: they will queue for a whole prefill */
    /* Hardly anything ends during a long prefill: these are scaled by its share of the horizon. */
    TERM_STALLED,
    TERM_STALLED_RETURNS,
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
    const WorkingSet *working_set;
    bool enabled;
    ForecastTerms latest, kept;
    double products[TERMS][TERMS], outcomes[TERMS]; /* the normal equations */
    double weights[TERMS];
};

static void count_returns(const Reuse *reuse, int64_t horizon_ns, int64_t room_blocks,
                          double pool_blocks, double *terms)
{
    const int64_t now_ns = reuse_now_ns(reuse);
    IdlePrefix idle = {0};
    for (int32_t i = 0; i < MAX_PREFIXES && history_older_idle(reuse->history, &idle); i++) {
        const double pools = idle.blocks / pool_blocks;
        const double chance = history_return_chance(reuse->history, &idle, now_ns, horizon_ns);
        room_blocks -= idle.blocks;
        if (room_blocks < 0) {
            terms[TERM_EVICTED_RETURNS] += chance * pools;
            continue;
        }
        const double early = history_return_chance(reuse->history, &idle, now_ns, horizon_ns / 2);
        terms[TERM_EARLY_RETURNS] += early * pools;
        terms[TERM_LATE_RETURNS] += (chance - early) * pools;
    }
}

/* Of the prefills under way or, if nothing runs, of the one that is about to start. */
static double prefill_left_s(KvsimHost *host, const KvsimState *state)
{
    const KvsimJob *head = host->waiting_after(host, NULL);
    if (state->running == 0 && head != NULL) {
        return prefill_cost_s(state->config, head->prompt_tokens) -
               prefill_cost_s(state->config, host->hit_tokens(host, head));
    }
    double left_s = 0;
    for (const KvsimJob *job = host->running_before(host, NULL);
         job != NULL && job->generated_tokens == 0; job = host->running_before(host, job)) {
        left_s += prefill_cost_s(state->config, job->prompt_tokens) -
                  prefill_cost_s(state->config, job->computed_tokens);
    }
    return left_s;
}

double expected_returns_forecast(ExpectedReturns *returns, PlainForecast plain, int64_t horizon_ns)
{
    if (!returns->enabled || returns->reuse->history == NULL) {
        return plain.forecast_blocks;
    }
    const KvsimState state = returns->host->state(returns->host);
    const double pool = (double)state.total_blocks;
    const CacheClaims claims = working_set_claims(returns->working_set);
    returns->latest = (ForecastTerms){
        true,
        {[TERM_NOW] = plain.now_blocks / pool,
         [TERM_MEAN] = plain.mean_blocks / pool,
         [TERM_WAITING] = (double)state.waiting_blocks / pool,
         [TERM_HELD] = (double)claims.held_blocks / pool,
         [TERM_PROMISED] = (double)claims.promised_blocks / pool,
         [TERM_PLAIN_CHANGE] = (plain.forecast_blocks - plain.now_blocks) / pool},
    };
    double *terms = returns->latest.terms;
    count_returns(returns->reuse, horizon_ns, claims.idle_room_blocks, pool, terms);
    const double stalled = MIN(prefill_left_s(returns->host, &state) / ns_to_s(horizon_ns), 1);
    terms[TERM_STALLED] = stalled * (terms[TERM_NOW] - terms[TERM_HELD] + terms[TERM_PROMISED]);
    terms[TERM_STALLED_RETURNS] = stalled * (terms[TERM_EARLY_RETURNS] + terms[TERM_LATE_RETURNS]);
    double change = 0;
    for (int term = 0; term < TERMS; term++) {
        change += returns->weights[term] * terms[term];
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
    returns->working_set = host->state_of(host, &common_working_set);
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
    .uses = (const KvsimPart *const[]){&common_reuse, &common_working_set, NULL},
    .create = create,
};
