/* A request's way through a prefiller and on to its decoder. Both are chosen when it arrives.
 *
 *     vLLM, TensorRT-LLM   prefill -> the decoder allocates -> copy -> decode
 *     SGLang               the decoder allocates -> prefill, each chunk copied at once -> decode
 *
 * The request's own job goes to the decoder, and the handoff has a second one for the prefiller. A
 * handoff outlives its request while the prefiller still holds that job's blocks. */
#ifndef SIM_FLEET_HANDOFF_H
#define SIM_FLEET_HANDOFF_H

#include "sim/fleet/members.h"

typedef struct Handoff Handoff;

typedef struct {
    Slab slab;
    int64_t serial; /* keeps those of one instant in order */
    int64_t copies, copied_blocks, copied_bytes;
} Handoffs;

void handoffs_init(Fleet *fleet);

/* Whether a request that has this decoder goes to a prefiller first. */
bool handoff_is_wanted(const Request *request, const Member *decoder);
/* In place of giving the request's job to its decoder. */
void handoff_start(Request *request, Member *prefiller, Member *decoder);
/* Whether the request's own job is on its decoder. */
bool handoff_reached_decoder(const Handoff *handoff);
/* The attempt has ended: fills in what the outcome needs, and lets the prefiller go. */
void handoff_finish(Request *request);

/* As the world's job_ended(), for a prefiller's job. */
void handoff_prefill_ended(Job *job, KvsimEnd end, int64_t back_off_ns);
/* Takes a job off its failed prefiller, and has its request routed again if that still needs it. */
void handoff_displace_prefill(Job *job);
/* Has the requests routed again that a failed member was yet to get. */
void handoffs_displace_awaited(Member *member);

#endif
