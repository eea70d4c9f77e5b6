/* The rules that a replica's configuration must keep to. */
#ifndef SIM_ENGINE_CONFIG_H
#define SIM_ENGINE_CONFIG_H

#include "sim/base/ranges.h"

/* All but the fleet and the policy. */
bool config_check(const KvsimConfig *config, KvsimError *error);

#endif
