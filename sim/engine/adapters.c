#include "sim/engine/adapters.h"

static bool needs_slot(const Replica *replica, uint64_t adapter)
{
    return adapter != 0 && replica->engine->max_loras > 0;
}

/* The adapter's slot, or the one that it would take; NULL if every slot is in the batch. */
static AdapterSlot *slot_for(const Replica *replica, uint64_t adapter)
{
    AdapterSlot *oldest = NULL;
    for (size_t i = 0; i < replica->adapters.count; i++) {
        AdapterSlot *slot = &replica->adapters.items[i];
        if (slot->adapter == adapter) {
            return slot;
        }
        if (!slot->in_batch && (oldest == NULL || slot->used_order < oldest->used_order)) {
            oldest = slot;
        }
    }
    return oldest;
}

static bool has_unused_slot(const Replica *replica)
{
    return replica->adapters.count < (size_t)replica->engine->max_loras;
}

bool adapter_can_join(const Replica *replica, uint64_t adapter)
{
    return !needs_slot(replica, adapter) || has_unused_slot(replica) ||
           slot_for(replica, adapter) != NULL;
}

/* If the very first cannot join, every slot is in the batch, and only their adapters can. */
Job *first_skipped_that_can_join(const Replica *replica)
{
    Job *first = queue_first_skipped(&replica->queue);
    if (first == NULL || adapter_can_join(replica, first->view.adapter)) {
        return first;
    }
    first = queue_first_skipped_of(&replica->queue, 0);
    for (size_t i = 0; i < replica->adapters.count; i++) {
        Job *head = queue_first_skipped_of(&replica->queue, replica->adapters.items[i].adapter);
        if (head != NULL && (first == NULL || heap_key_less(head->queue_key, first->queue_key))) {
            first = head;
        }
    }
    return first;
}

static void stall_for_load(Replica *replica)
{
    const Batch *current = replica->current;
    const int64_t start_ns = batch_exists(current)
                                 ? instant_after(replica->clock, current->time.time_ps).ns
                                 : now_of(replica);
    replica->tally.adapter_loads++;
    if (replica->engine->lora_load_ns > 0) {
        const int64_t end_ns =
            MAX(replica->stall_until_ns, start_ns) + replica->engine->lora_load_ns;
        replica->stall_until_ns = MIN(end_ns, KVSIM_MAX_TIME_NS);
    }
}

void adapter_join(Replica *replica, uint64_t adapter)
{
    if (!needs_slot(replica, adapter)) {
        return;
    }
    AdapterSlot *slot = slot_for(replica, adapter);
    if (slot == NULL || (slot->adapter != adapter && has_unused_slot(replica))) {
        VECTOR_PUSH(replica->arena, &replica->adapters, (AdapterSlot){0});
        slot = &replica->adapters.items[replica->adapters.count - 1];
    }
    if (slot->adapter != adapter) {
        stall_for_load(replica);
    }
    *slot = (AdapterSlot){adapter, true, ++replica->serial};
}

void adapters_start_pass(Replica *replica, const Batch *batch)
{
    if (replica->adapters.count == 0) {
        return;
    }
    for (size_t i = 0; i < replica->adapters.count; i++) {
        replica->adapters.items[i].in_batch = false;
    }
    for (const Link *link = replica->running.first; link != NULL; link = link->next) {
        const Job *job = OWNER_OF(link, Job, place);
        /* Running jobs that sit out a prefill step keep their adapters. */
        if (job->state == JOB_STEADY || replica->group->scheduler->separates_prefill ||
            batch_entry(batch, job) != NULL) {
            adapter_join(replica, job->view.adapter);
        }
    }
}
