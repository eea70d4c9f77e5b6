/* The ranges that a configuration and a request must keep to. */
#ifndef SIM_ENGINE_CONFIG_H
#define SIM_ENGINE_CONFIG_H

#include "sim/base/error.h"

/* Fails with a message that names the value and its range. */
bool check_range(const char *name, double value, double least, double most, KvsimError *error);

/* All but the fleet and the policy. */
bool config_check(const KvsimConfig *config, KvsimError *error);
bool request_check(const KvsimRequest *request, KvsimError *error);

#endif
