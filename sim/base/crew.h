/* Threads that help the calling one. They wait between tasks, and end with their arena, before
 * anything older in it is released. */
#ifndef SIM_BASE_CREW_H
#define SIM_BASE_CREW_H

#include "sim/base/arena.h"

typedef struct Crew Crew;
/* `helper` counts from 1, which leaves 0 for the caller. */
typedef void CrewTask(void *context, int32_t helper);

/* The threads that a user asked for, where 0 is one for each processor. */
int32_t threads_or_processors(int64_t asked);

/* It may have fewer helpers than were wanted, even none, if the system refuses threads. */
NEVER_NULL Crew *crew_create(Arena *arena, int32_t helpers);
int32_t crew_size(const Crew *crew);

/* Has every helper run the task once. Call crew_wait() before the next. */
void crew_start(Crew *crew, CrewTask *task, void *context);
void crew_wait(Crew *crew);

#endif
