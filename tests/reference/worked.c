#include "tests/reference/worked.h"

#include <string.h>

#include "tests/reference/difference.h"
#include "tests/reference/reference.h"

TrialReplay worked_replay(Arena *arena, const Trial *trial)
{
    Trial stepped = *trial;
    stepped.config.plain_walk = true;
    const TrialReplay engine = trial_replay(arena, trial);
    const TrialReplay plain = trial_replay(arena, &stepped);
    const TrialReplay reference = reference_replay(arena, trial, &(Corners){0});
    const char *difference = difference_from_reference(arena, &engine, &reference);
    difference = difference != NULL ? difference : difference_in_results(arena, &engine, &plain);
    if (difference != NULL) {
        trial_fail(arena, trial, difference);
    }
    return engine;
}

int32_t worked_survivors(Arena *arena, const Trial *trial, int32_t blocks, const char *letters)
{
    const int32_t block_size = trial->config.engine.block_size;
    Trial probed = trial_copy(arena, trial);
    trial_add(arena, &probed, 1000, blocks * block_size, 1);
    trial_add_named(arena, &probed, 2000, (int32_t)strlen(letters) * block_size + 1, 1, letters);
    return worked_replay(arena, &probed).outcomes[probed.count - 1].cached_tokens / block_size;
}
