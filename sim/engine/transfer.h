/* A replica's side of disaggregation. The fleet has the links, and a job on each replica.
 *
 *     prefiller   STAGE_PREFILL: queue -> chunks -> exported --------------> read -> released
 *     decoder     STAGE_COPY:               queue -> allocated -> (copy) -> side queue -> decodes
 *
 * The world's chunk_prefilled() is told of each chunk, and the job is exported after the last. Its
 * copy_allocated() is told when the decoder has taken blocks, and returns when the copy will end.
 * Where the decoder allocates before the prefill, that is KVSIM_NEVER until transfer_ends_at(). */
#ifndef SIM_ENGINE_TRANSFER_H
#define SIM_ENGINE_TRANSFER_H

#include "sim/engine/internals.h"

/* The prompt tokens that a prefiller computes. A state must stop before the last, which the decoder
 * computes again for its first token. */
int32_t transfer_prompt_tokens(const EngineGroup *decoders, int32_t prompt_tokens);
void transfer_ends_at(Replica *decoder, Job *job, int64_t end_ns);
/* The prefiller learns that an exported job has been read, and ends it at its next poll. */
void transfer_was_read(Replica *prefiller, Job *job);

/* ---- For the engine ---- */

void transfer_chunk_done(Replica *replica, Job *job, const BatchEntry *entry);
/* With a connector, vLLM moves the windows of a request that finishes before it lets go of it. */
void transfer_free_passed(Replica *replica, Job *job);
/* The part of the prompt that a decoder need not copy. */
KvHit transfer_find_hit(Replica *replica, const Job *job);
/* Recent vLLM leaves room for the rest of the prompts that it has begun. */
int64_t transfer_blocks_to_spare(const Replica *replica);
/* In place of starting the job. */
void transfer_allocate(Replica *replica, Job *job, const StartPlan *plan);
/* When the waiting pass reaches a job whose copy has ended. False if the job has ended too. */
bool transfer_receive(Replica *replica, Job *job);
void release_all_read_jobs(Replica *replica);

/* Returns whether there were any. */
static inline bool release_read_jobs(Replica *replica)
{
    const bool any = replica->read.count > 0;
    if (any) {
        release_all_read_jobs(replica);
    }
    return any;
}

#endif
