/* A contextual bandit that minimises a cost: for each context it keeps a fading mean cost of each
 * arm, and pulls the arm whose mean, less a bonus for having been tried little, is lowest. */
#ifndef SIM_POLICIES_FORECAST_BANDIT_H
#define SIM_POLICIES_FORECAST_BANDIT_H

#include <stdint.h>

enum {
    BANDIT_CONTEXTS = 4,
    BANDIT_ARMS = 5
};

/* Zeroed at first. */
typedef struct {
    double pulls[BANDIT_CONTEXTS][BANDIT_ARMS];
    double costs[BANDIT_CONTEXTS][BANDIT_ARMS]; /* summed over the pulls */
} Bandit;

/* Arms that were never pulled come first, in order. */
int32_t bandit_choose(const Bandit *bandit, int32_t context);
void bandit_learn(Bandit *bandit, int32_t context, int32_t arm, double cost);

#endif
