/* What programs take of memory, and compiling them so that the whole process stays within a limit.
 */
#ifndef TT_SESSION_MEMORY_H
#define TT_SESSION_MEMORY_H

#include "model/program.h"
#include "session/session.h"

/* What the memory limit must cover beside a program's arena. All figures are in bytes. */
typedef struct {
    double held;   /* by the process once the data was bound; 0 until it is measured */
    double loaded; /* the process's peak, if it rose since the measurement before; otherwise 0 */
    double data;   /* that gathering the data's rows, and using what was fitted, will add */
    double mapped; /* that keeping the data's mapped files in memory would add to that */
    double graphs; /* of all the call's programs; 0 until the first is compiled */
    bool trains;   /* so the optimizer's states count too */
} tt_footprint;

/* The account that one network's programs are compiled against. It borrows what it points to. */
typedef struct {
    const tt_session *session;
    tt_network *network;
    double peak;            /* the most that the process had ever held, when that was last asked */
    tt_footprint footprint; /* zero it to have the process measured anew */
} tt_memory_budget;

/* The states and the arena: all that a program's steps need. */
double tt_peak_bytes(const tt_network *network, const tt_program *program);

/* The rest is only for a session with a memory limit. */

/* Notes the process's peak before the model or its data is loaded. Only a build without memory
 * limits fails. */
bool tt_budget_begin(tt_memory_budget *budget, tt_error *error);

/* Counts a bound dataset. A call's first starts the footprint anew; validation data adds to it. */
void tt_budget_add_data(tt_memory_budget *budget, const tt_dataset *dataset, tt_purpose purpose,
                        bool validates);

/* Training first recomputes activations. If `may_split`, the program may have fewer rows than were
 * asked for: the most that fit and that cut the batch evenly; or if they are packed, fewer
 * positions. If nothing fits, the error gives the least limit that would do. */
tt_program *tt_compile_within_budget(tt_memory_budget *budget, tt_program_request request,
                                     bool may_split, tt_error *error);

/* Given the request of a packed program that has to recompute, shortens it to the longest parts
 * that need not. If there are none, it sets `part_positions` to 0. */
bool tt_budget_shorten_parts(tt_memory_budget *budget, tt_program_request *request,
                             tt_error *error);

/* Whether mapped data must be unmapped after each row, for an arena of this size to fit. Ask before
 * the states have their memory. */
bool tt_budget_must_release_data(const tt_memory_budget *budget, tt_purpose purpose,
                                 size_t arena_bytes);

/* What is then left of the limit; infinite if there is none. Ask at the same time. */
double tt_budget_spare_bytes(const tt_memory_budget *budget, tt_purpose purpose,
                             size_t arena_bytes);

#endif
