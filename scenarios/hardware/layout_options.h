/* The options that shape the KV cache: its groups, its block size and what it keeps of states. */
#ifndef SCENARIOS_HARDWARE_LAYOUT_OPTIONS_H
#define SCENARIOS_HARDWARE_LAYOUT_OPTIONS_H

#include "scenarios/hardware/hardware.h"

/* Reads --kv-groups, and sets the defaults that the loaded model implies. */
bool layout_options_read(Arena *arena, Scenario *scenario, Hardware *hardware, KvsimError *error);

/* Fills the settings' groups, `mamba_cache_mode` and `disable_hybrid_kv_cache_manager`. Their
 * `enable_prefix_caching` must be set. */
void layout_options_apply(const Scenario *scenario, const Hardware *hardware,
                          EngineSettings *settings, Notes *notes);

#endif
