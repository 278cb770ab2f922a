// Which buffer a queue hands out. Python decides the same, and checks it; working it out here as
// well saves waiting for the answer.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "process.h"
#include "tilewright/kernel/pipe.h"

namespace tilewright {

struct Layout {
    struct Queue {
        Place first;  // the others follow it, in number and in address
        int64_t count = 0, cursor = 0;
        std::deque<Place> waiting;
    };

    uint64_t history = 0xcbf29ce484222325;  // of the core's messages
    std::unordered_map<int64_t, Queue> queues;
    std::unordered_set<int64_t> taken;    // buffers between AllocTensor and FreeTensor
    std::unordered_set<int64_t> exposed;  // those whose address the kernel has asked for
    std::map<std::pair<int, int64_t>, int64_t> arrays;  // by key and size: see simt::UbArray
};

// A place follows from what the core has sent. Cores mostly start alike, so few need to wait.
Place Place::Received() {
    constexpr size_t kKept = 4096;
    static std::unordered_map<uint64_t, Place> known;
    const auto found = known.find(core->layout->history);
    if (found != known.end() && SkipAnswer(sizeof(Place))) return found->second;
    Place place;
    Receive(&place, sizeof place);
    if (known.size() < kKept) known[core->layout->history] = place;
    return place;
}

void NoteQueue(const Resource& queue, int64_t count) {
    core->layout->queues[queue.number] = {Place::Received(), count};
}

// Without a buffer to give, these wait for Python, which ends the run.

Place NoteAlloc(const Resource& resource) {
    Layout::Queue& queue = core->layout->queues[resource.number];
    for (int64_t tried = 0; tried < queue.count; ++tried) {
        const int64_t index = queue.cursor++ % queue.count;
        const auto [number, address, bytes] = queue.first;
        if (core->layout->taken.insert(number + index).second) {
            return {number + index, address + index * bytes, bytes};
        }
    }
    return Place::Received();
}

Place NoteDeQue(const Resource& resource) {
    std::deque<Place>& waiting = core->layout->queues[resource.number].waiting;
    if (waiting.empty()) return Place::Received();
    const Place place = waiting.front();
    waiting.pop_front();
    return place;
}

// The tensor may be a part of its buffer, or come from another queue. DeQue gives the whole.
void NoteEnQue(const Resource& resource, int64_t buffer) {
    for (const auto& [_, owner] : core->layout->queues) {
        const auto [number, address, bytes] = owner.first;
        if (buffer < number || buffer >= number + owner.count) continue;
        const Place whole{buffer, address + (buffer - number) * bytes, bytes};
        return core->layout->queues[resource.number].waiting.push_back(whole);
    }
}

void NoteFree(int64_t buffer) {
    core->layout->taken.erase(buffer);
    for (auto& [_, queue] : core->layout->queues) {  // a fault, after which the run may go on
        if (!queue.waiting.empty() && queue.waiting.front().buffer == buffer) queue.waiting.pop_front();
    }
}

uint64_t Expose(const Place& place) {
    if (core->layout->exposed.insert(place.buffer).second) {
        Send("GetPhyAddr", Site(), place.buffer);
    }
    if (place.buffer == Place::kAllOfUb) {
        core->tensorEnds[core->tensorEndCount++ % std::size(core->tensorEnds)] = place.address + place.bytes;
    }
    return reinterpret_cast<uint64_t>(core->ub) + place.address;
}

}  // namespace tilewright
