/* A plugin policy that does, at random, everything that policy.h allows. Whatever it does, the
 * engine must keep its invariants, serve every request and equal its own plain walk. */
#ifndef TESTS_REFERENCE_RESTLESS_H
#define TESTS_REFERENCE_RESTLESS_H

#include "sim/policy.h"

/* Its policy is named "restless". */
extern const KvsimPlugin *const RESTLESS_PLUGINS[1];

#endif
