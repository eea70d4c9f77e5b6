/* What depends on which engine schedules a replica: its batch limits, its own settings, and the
 * features that kvsim does not model under it. */
#ifndef SCENARIOS_HARDWARE_SCHEDULER_H
#define SCENARIOS_HARDWARE_SCHEDULER_H

#include "scenarios/hardware/hardware.h"

enum {
    SGLANG_MAX_RUNNING_REQUESTS = 4096 /* by default */
};

bool runs_vllm(const Scenario *scenario);

/* Sets the defaults of --max-num-batched-tokens and --max-num-seqs. SGLang's second one depends on
 * the pool, so it is left to scheduler_configure(). */
void scheduler_default_limits(Scenario *scenario, const Hardware *hardware);

/* Makes the checks of its options that SGLang or TensorRT-LLM makes as it starts, and turns off
 * what that turns off. */
bool scheduler_check_options(const Scenario *scenario, KvsimEngine *engine, Notes *notes,
                             KvsimError *error);

/* Chooses the scheduler and fills its settings, once the pool is sized. */
bool scheduler_configure(Scenario *scenario, const Hardware *hardware, KvsimConfig *config,
                         Notes *notes, KvsimError *error);

#endif
