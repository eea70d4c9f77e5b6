#include "sim/policies/forecast/bandit.h"

#include <math.h>

/* What is kept of a context's past at each pull, so that a changed workload is noticed. */
#define KEPT 0.99
/* The bonus of an arm pulled once, as a share of the context's mean cost. */
#define EXPLORATION 0.5

int32_t bandit_choose(const Bandit *bandit, int32_t context)
{
    const double *pulls = bandit->pulls[context], *costs = bandit->costs[context];
    double all_pulls = 0, all_costs = 0;
    for (int32_t arm = 0; arm < BANDIT_ARMS; arm++) {
        if (pulls[arm] == 0) {
            return arm;
        }
        all_pulls += pulls[arm];
        all_costs += costs[arm];
    }
    int32_t best = 0;
    double best_score = INFINITY;
    for (int32_t arm = 0; arm < BANDIT_ARMS; arm++) {
        const double bonus = EXPLORATION * all_costs / all_pulls / sqrt(pulls[arm]);
        const double score = costs[arm] / pulls[arm] - bonus;
        if (score < best_score) {
            best = arm;
            best_score = score;
        }
    }
    return best;
}

void bandit_learn(Bandit *bandit, int32_t context, int32_t arm, double cost)
{
    for (int32_t other = 0; other < BANDIT_ARMS; other++) {
        bandit->pulls[context][other] *= KEPT;
        bandit->costs[context][other] *= KEPT;
    }
    bandit->pulls[context][arm] += 1;
    bandit->costs[context][arm] += cost;
}
