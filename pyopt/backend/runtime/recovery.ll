; Lets a call from Python outlive a failed check. recovery.py loads it once for the process.
;
; Each thread that works for a call has a frame, to which a failure jumps. The call knows the
; buffers that it has allocated and not yet freed, and frees them if it fails.

%Report = type { i64, ptr, ptr, i64, i64, i64 }  ; the fault, a format, and its arguments
%Frame = type { [64 x i64], ptr }                ; a jmp_buf, and the call
%Task = type { ptr, ptr, ptr }                   ; the call, a function, and its argument
; The report, a table of live buffers, a list of those whose slot was taken, and the list's lock.
%Call = type { ptr, [128 x ptr], %List, i32 }
%List = type { ptr, i64, i64 }                   ; the items, their count, and the room for them

@frame_key = internal global i64 0
@floor_key = internal global i64 0
@seen_key = internal global i64 0
@find_floor = internal global ptr null
@pyopt.roomy = global [256 x i64] zeroinitializer  ; see stack.py

define void @pyopt.start(ptr %find_floor) {
  call i32 @pthread_key_create(ptr @frame_key, ptr null)
  call i32 @pthread_key_create(ptr @floor_key, ptr null)
  call i32 @pthread_key_create(ptr @seen_key, ptr null)
  store ptr %find_floor, ptr @find_floor
  ret void
}

; ---- Calling and failing

; Calls a function with the address of what follows the report. Gives the fault, or zero.
define i64 @pyopt.call(ptr %function, ptr %report) {
  %call = alloca %Call
  %size = ptrtoint ptr getelementptr (%Call, ptr null, i64 1) to i64
  call void @llvm.memset(ptr %call, i8 0, i64 %size, i1 0)
  store ptr %report, ptr %call
  %fields = getelementptr %Report, ptr %report, i64 1
  call void @attempt(ptr %call, ptr %function, ptr %fields)
  %fault = load i64, ptr %report
  %failed = icmp ne i64 %fault, 0
  %table = getelementptr %Call, ptr %call, i64 0, i32 1
  %list = getelementptr %Call, ptr %call, i64 0, i32 2
  %state = load %List, ptr %list
  %items = extractvalue %List %state, 0
  br i1 %failed, label %clean, label %done  ; after a success, those that remain are the results
clean:
  %count = extractvalue %List %state, 1
  call void @free_all(ptr %table, i64 128)
  call void @free_all(ptr %items, i64 %count)
  br label %done
done:
  call void @free(ptr %items)
  ret i64 %fault
}

define internal void @attempt(ptr %call, ptr %function, ptr %argument) {
  %frame = alloca %Frame, align 16
  %owner = getelementptr %Frame, ptr %frame, i64 0, i32 1
  store ptr %call, ptr %owner
  call void @forget_stacks_if_new()
  %key = load i64, ptr @frame_key
  %outer = call ptr @pthread_getspecific(i64 %key)
  call i32 @pthread_setspecific(i64 %key, ptr %frame)
  %jumped = call i32 @_setjmp(ptr %frame)
  %is_start = icmp eq i32 %jumped, 0
  br i1 %is_start, label %run, label %done
run:
  call void %function(ptr %argument)
  br label %done
done:
  call i32 @pthread_setspecific(i64 %key, ptr %outer)
  ret void
}

; Of the threads that fail, the first writes the report.
define void @pyopt.fail(i64 %fault, ptr %format, ptr %place, i64 %a, i64 %b, i64 %c) {
  %call = call ptr @current_call()
  %is_foreign = icmp eq ptr %call, null
  br i1 %is_foreign, label %exit, label %claim
exit:  ; C has called back on a thread of its own, so there is nowhere to return to
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr %format, ptr %place, i64 %a, i64 %b, i64 %c)
  call void @_exit(i32 1)
  unreachable
claim:
  %report = load ptr, ptr %call
  %outcome = cmpxchg ptr %report, i64 0, i64 %fault monotonic monotonic
  %is_first = extractvalue { i64, i1 } %outcome, 1
  br i1 %is_first, label %write, label %jump
write:
  %r0 = insertvalue %Report poison, i64 %fault, 0
  %r1 = insertvalue %Report %r0, ptr %format, 1
  %r2 = insertvalue %Report %r1, ptr %place, 2
  %r3 = insertvalue %Report %r2, i64 %a, 3
  %r4 = insertvalue %Report %r3, i64 %b, 4
  %r5 = insertvalue %Report %r4, i64 %c, 5
  store %Report %r5, ptr %report
  br label %jump
jump:
  call void @unwind()
  unreachable
}

define internal void @unwind() {
  %key = load i64, ptr @frame_key
  %frame = call ptr @pthread_getspecific(i64 %key)
  call void @_longjmp(ptr %frame, i32 1)
  unreachable
}

define internal ptr @current_call() {
  %key = load i64, ptr @frame_key
  %frame = call ptr @pthread_getspecific(i64 %key)
  %is_foreign = icmp eq ptr %frame, null
  br i1 %is_foreign, label %none, label %some
none:
  ret ptr null
some:
  %owner = getelementptr %Frame, ptr %frame, i64 0, i32 1
  %call = load ptr, ptr %owner
  ret ptr %call
}

; ---- Threads

; As GOMP_parallel, which is %start. A failure goes on in this thread once all workers have ended.
define void @pyopt.parallel(ptr %start, ptr %worker, ptr %shared, i32 %team, i32 %flags) {
  %task = alloca %Task
  %call = call ptr @current_call()
  %is_foreign = icmp eq ptr %call, null
  br i1 %is_foreign, label %plain, label %guarded
plain:
  call void %start(ptr %worker, ptr %shared, i32 %team, i32 %flags)
  ret void
guarded:
  %t0 = insertvalue %Task poison, ptr %call, 0
  %t1 = insertvalue %Task %t0, ptr %worker, 1
  %t2 = insertvalue %Task %t1, ptr %shared, 2
  store %Task %t2, ptr %task
  call void %start(ptr @attempt_task, ptr %task, i32 %team, i32 %flags)
  %report = load ptr, ptr %call
  %fault = load i64, ptr %report
  %failed = icmp ne i64 %fault, 0
  br i1 %failed, label %jump, label %done
jump:
  call void @unwind()
  unreachable
done:
  ret void
}

define internal void @attempt_task(ptr %address) {
  %task = load %Task, ptr %address
  %call = extractvalue %Task %task, 0
  %function = extractvalue %Task %task, 1
  %argument = extractvalue %Task %task, 2
  call void @attempt(ptr %call, ptr %function, ptr %argument)
  ret void
}

; ---- The stack

; Gives the size back, or fails if the stack has not that many bytes left.
define i64 @pyopt.reserve(i64 %fault, ptr %format, ptr %place, i64 %size) {
  %top = call ptr @llvm.stacksave()
  %floor = call ptr @stack_floor()
  %high = ptrtoint ptr %top to i64
  %low = ptrtoint ptr %floor to i64
  %room = sub i64 %high, %low
  %fits = icmp slt i64 %size, %room
  br i1 %fits, label %done, label %fail
done:
  ret i64 %size
fail:
  call void @pyopt.fail(i64 %fault, ptr %format, ptr %place, i64 %size, i64 0, i64 0)
  unreachable
}

; The stack of a new thread may lie where that of an ended one had room.
define internal void @forget_stacks_if_new() {
  %key = load i64, ptr @seen_key
  %seen = call ptr @pthread_getspecific(i64 %key)
  %is_new = icmp eq ptr %seen, null
  br i1 %is_new, label %forget, label %done
forget:
  call void @llvm.memset(ptr @pyopt.roomy, i8 0, i64 2048, i1 1)
  call i32 @pthread_setspecific(i64 %key, ptr @seen_key)
  br label %done
done:
  ret void
}

; The lowest address that this thread's stack may reach.
define internal ptr @stack_floor() {
  %key = load i64, ptr @floor_key
  %known = call ptr @pthread_getspecific(i64 %key)
  %is_new = icmp eq ptr %known, null
  br i1 %is_new, label %find, label %done
done:
  ret ptr %known
find:
  %find_floor = load ptr, ptr @find_floor
  %floor = call ptr %find_floor()
  call i32 @pthread_setspecific(i64 %key, ptr %floor)
  ret ptr %floor
}

; ---- The heap. Compiled code is linked to these four in place of the C library's.
; Each buffer gets a word more, in which it notes its position in the list.

define ptr @pyopt.malloc(i64 %size) {
  %padded = call i64 @llvm.uadd.sat(i64 %size, i64 8)
  %buffer = call ptr @malloc(i64 %padded)
  call void @track(ptr %buffer, i1 true)
  ret ptr %buffer
}

define ptr @pyopt.calloc(i64 %count, i64 %size) {
  %padded = call i64 @llvm.uadd.sat(i64 %count, i64 8)
  %buffer = call ptr @calloc(i64 %padded, i64 %size)
  call void @track(ptr %buffer, i1 true)
  ret ptr %buffer
}

define ptr @pyopt.aligned_alloc(i64 %alignment, i64 %size) {
  %extra = call i64 @llvm.umax(i64 %alignment, i64 8)
  %padded = call i64 @llvm.uadd.sat(i64 %size, i64 %extra)
  %buffer = call ptr @aligned_alloc(i64 %alignment, i64 %padded)
  call void @track(ptr %buffer, i1 true)
  ret ptr %buffer
}

define void @pyopt.free(ptr %buffer) {
  call void @track(ptr %buffer, i1 false)
  call void @free(ptr %buffer)
  ret void
}

; Enters a buffer among the call's, or removes it.
define internal void @track(ptr %buffer, i1 %is_live) {
  %call = call ptr @current_call()
  %is_foreign = icmp eq ptr %call, null
  %is_null = icmp eq ptr %buffer, null
  %is_ignored = or i1 %is_foreign, %is_null
  br i1 %is_ignored, label %done, label %table
table:
  %address = ptrtoint ptr %buffer to i64
  %spread = mul i64 %address, u0x9E3779B97F4A7C15  ; the golden ratio
  %position = lshr i64 %spread, 57
  %slot = getelementptr %Call, ptr %call, i64 0, i32 1, i64 %position
  br i1 %is_live, label %enter, label %find
enter:
  %outcome = cmpxchg ptr %slot, ptr null, ptr %buffer monotonic monotonic
  %was_empty = extractvalue { ptr, i1 } %outcome, 1
  br i1 %was_empty, label %done, label %lock
find:
  %held = load atomic ptr, ptr %slot monotonic, align 8
  %is_there = icmp eq ptr %held, %buffer
  br i1 %is_there, label %remove, label %lock
remove:
  store atomic ptr null, ptr %slot monotonic, align 8
  br label %done
lock:
  %flag = getelementptr %Call, ptr %call, i64 0, i32 3
  %holders = atomicrmw xchg ptr %flag, i32 1 acquire
  %is_ours = icmp eq i32 %holders, 0
  br i1 %is_ours, label %change, label %wait
wait:
  call i32 @sched_yield()
  br label %lock
change:
  %list = getelementptr %Call, ptr %call, i64 0, i32 2
  %how = select i1 %is_live, ptr @append, ptr @take_out
  call void %how(ptr %list, ptr %buffer)
  store atomic i32 0, ptr %flag release, align 4
  br label %done
done:
  ret void
}

define internal void @append(ptr %list, ptr %buffer) {
entry:
  %state = load %List, ptr %list
  %old = extractvalue %List %state, 0
  %count = extractvalue %List %state, 1
  %room = extractvalue %List %state, 2
  %is_full = icmp eq i64 %count, %room
  br i1 %is_full, label %grow, label %put
grow:
  %twice = shl i64 %room, 1
  %more = add i64 %twice, 16
  %bytes = shl i64 %more, 3
  %new = call ptr @realloc(ptr %old, i64 %bytes)
  %has_failed = icmp eq ptr %new, null
  br i1 %has_failed, label %done, label %put
put:
  %items = phi ptr [%old, %entry], [%new, %grow]
  %capacity = phi i64 [%room, %entry], [%more, %grow]
  call void @place(ptr %items, i64 %count, ptr %buffer)
  %next = add i64 %count, 1
  %l0 = insertvalue %List poison, ptr %items, 0
  %l1 = insertvalue %List %l0, i64 %next, 1
  %l2 = insertvalue %List %l1, i64 %capacity, 2
  store %List %l2, ptr %list
  br label %done
done:
  ret void
}

; The last item takes its place. A buffer from elsewhere notes nonsense, and is not found.
define internal void @take_out(ptr %list, ptr %buffer) {
  %state = load %List, ptr %list
  %items = extractvalue %List %state, 0
  %count = extractvalue %List %state, 1
  %note = call ptr @note_of(ptr %buffer)
  %position = load i64, ptr %note, align 1
  %is_inside = icmp ult i64 %position, %count
  br i1 %is_inside, label %look, label %done
look:
  %slot = getelementptr ptr, ptr %items, i64 %position
  %held = load ptr, ptr %slot
  %is_there = icmp eq ptr %held, %buffer
  br i1 %is_there, label %remove, label %done
remove:
  %fewer = sub i64 %count, 1
  %end = getelementptr ptr, ptr %items, i64 %fewer
  %last = load ptr, ptr %end
  call void @place(ptr %items, i64 %position, ptr %last)
  %shorter = insertvalue %List %state, i64 %fewer, 1
  store %List %shorter, ptr %list
  br label %done
done:
  ret void
}

define internal void @place(ptr %items, i64 %position, ptr %buffer) {
  %slot = getelementptr ptr, ptr %items, i64 %position
  store ptr %buffer, ptr %slot
  %note = call ptr @note_of(ptr %buffer)
  store i64 %position, ptr %note, align 1
  ret void
}

define internal ptr @note_of(ptr %buffer) {
  %size = call i64 @malloc_usable_size(ptr %buffer)
  %end = getelementptr i8, ptr %buffer, i64 %size
  %note = getelementptr i64, ptr %end, i64 -1
  ret ptr %note
}

define internal void @free_all(ptr %buffers, i64 %count) {
entry:
  br label %test
test:
  %position = phi i64 [0, %entry], [%following, %next]
  %is_left = icmp ult i64 %position, %count
  br i1 %is_left, label %next, label %done
next:
  %slot = getelementptr ptr, ptr %buffers, i64 %position
  %buffer = load ptr, ptr %slot
  call void @free(ptr %buffer)
  %following = add i64 %position, 1
  br label %test
done:
  ret void
}

declare ptr @malloc(i64)
declare ptr @calloc(i64, i64)
declare ptr @aligned_alloc(i64, i64)
declare void @free(ptr)
declare ptr @realloc(ptr, i64)
declare i64 @malloc_usable_size(ptr)
declare i32 @_setjmp(ptr) returns_twice
declare void @_longjmp(ptr, i32) noreturn
declare i32 @pthread_key_create(ptr, ptr)
declare ptr @pthread_getspecific(i64)
declare i32 @pthread_setspecific(i64, ptr)
declare i32 @sched_yield()
declare i32 @dprintf(i32, ptr, ...)
declare void @_exit(i32) noreturn
