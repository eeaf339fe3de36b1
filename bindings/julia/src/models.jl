# Models, slots and leases.

# What a model says of itself. Buffers are measured against the counts, since a caller could change
# the vectors of names.
struct Interface
    input_count::Int
    output_count::Int
    inputs::Vector{String}
    outputs::Vector{String}
    arithmetic::String
    categories::Vector{Vector{String}}  # Of each input, in the order of their codes from 0.
    may_be_missing::Vector{Bool}
    needs_double::Bool
    input_bits::Vector{Int}
    output_bits::Int
    spec_text::String
    digest::String
    notes::String  # JSON, and never checked.
    backend::String
    kernel::String
end

# Each has the fields of its `interface` as properties.
abstract type Answers <: Handle end

"""
    Model(path_or_bytes; require, clamp, ...)

A bundle that the checker has accepted. The keywords are the fields of `ouro_options`. Threads may
share one. `finalize(model)` frees it early, and must not run while another thread uses it.
"""
mutable struct Model <: Answers
    handle::Ptr{Cvoid}
    const interface::Interface
end

"""
    Slot(path_or_bytes; require, clamp, ...)

A model that `replace!` can replace while other threads infer. Each call is answered by one model.
"""
mutable struct Slot <: Answers
    handle::Ptr{Cvoid}
    @atomic interface::Base.RefValue{Interface}
    const replacing::ReentrantLock
end

"One model of a slot: see `lease`."
mutable struct Lease <: Answers
    handle::Ptr{Cvoid}
    const interface::Interface
end

interface(holder::Answers) = getfield(holder, :interface)
interface(slot::Slot) = getfield(slot, :interface, :acquire)[]

Base.propertynames(::Answers) = fieldnames(Interface)
@inline Base.getproperty(holder::Answers, name::Symbol) =
    getfield(hasfield(Interface, name) ? interface(holder) : holder, name)

function Base.show(io::IO, holder::Answers)
    inputs, outputs = join(holder.inputs, ", "), join(holder.outputs, ", ")
    print(io, typeof(holder), "(", inputs, " -> ", outputs, ")")
end

function Model(source::Source; options...)
    handle = load((rest...) -> call_load(Model, source, rest...); options...)
    return finalizer(Model(handle, Interface(handle))) do dead
        @ccall library.ouro_free(dead::Ptr{Cvoid})::Cvoid
        dead.handle = C_NULL
    end
end

function Slot(source::Source; options...)
    handle = load((rest...) -> call_load(Slot, source, rest...); options...)
    return finalizer(Slot(handle, Ref(leased(Interface, handle)), ReentrantLock())) do dead
        @ccall library.ouro_slot_free(dead::Ptr{Cvoid})::Cvoid
        dead.handle = C_NULL
    end
end

function leased(use, slot)
    raw = Ref(@ccall library.ouro_slot_acquire(slot::Ptr{Cvoid})::RawLease)
    GC.@preserve slot try
        return use(raw[].model)
    finally
        @ccall library.ouro_slot_release(raw::Ref{RawLease})::Cvoid
    end
end

# Calls `use` with the model that serves now.
serving(use, holder::Answers) = use(holder)
serving(use, slot::Slot) = leased(use, slot)

"""
    lease(slot) do model ... end

For answers, a digest and counts that are all of one model. A replacement waits for the block to
end, and blocks its thread meanwhile. So keep it short, and do not wait for another task in it.
"""
lease(use, slot::Slot) = leased(alive(slot)) do model
    own = Lease(model, Interface(model))
    try
        return task_local_storage(() -> use(own), slot, own)
    finally
        own.handle = C_NULL
    end
end

"""
    replace!(slot, path_or_bytes)

Check a bundle with the slot's options, and serve it. If this throws, the old model still serves.
"""
function Base.replace!(slot::Slot, source::Source)
    haskey(task_local_storage(), slot) &&
        throw(ArgumentError("this task holds a lease, which a replacement would wait for"))
    lock(slot.replacing) do
        checked(message -> call_replace(slot, source, message))
        setfield!(slot, :interface, Ref(leased(Interface, slot)), :release)
    end
    return slot
end

call_replace(slot, path::AbstractString, message) = @ccall gc_safe=true library.ouro_slot_replace(
    slot::Ptr{Cvoid}, path::Cstring, message::Ptr{UInt8})::Cint

function call_replace(slot, source::AbstractVector, message)
    bytes = Vector{UInt8}(source)
    @ccall gc_safe=true library.ouro_slot_replace_memory(
        slot::Ptr{Cvoid}, bytes::Ptr{UInt8}, length(bytes)::Csize_t, message::Ptr{UInt8})::Cint
end

for (kind, from_file) in ((:Model, :ouro_load), (:Slot, :ouro_slot_load))
    from_memory = Symbol(from_file, :_memory)
    @eval function call_load(::Type{$kind}, path::AbstractString, options, handle, message)
        @ccall gc_safe=true library.$from_file(
            path::Cstring, options::Ref{Options}, handle::Ref{Ptr{Cvoid}},
            message::Ptr{UInt8})::Cint
    end
    @eval function call_load(::Type{$kind}, source::AbstractVector, options, handle, message)
        bytes = Vector{UInt8}(source)
        @ccall gc_safe=true library.$from_memory(
            bytes::Ptr{UInt8}, length(bytes)::Csize_t, options::Ref{Options},
            handle::Ref{Ptr{Cvoid}}, message::Ptr{UInt8})::Cint
    end
end

"""
    counts(model_or_slot)
    counts(model_or_slot, input_name)

The rows `answered`, `clamped` and `refused` since the model was loaded: all, or by that input.
"""
counts(holder::Answers) = serving(model -> @ask(counts_of, model, Counts), holder)

function counts(holder::Answers, name::AbstractString)
    index = findfirst(==(name), holder.inputs)
    isnothing(index) && throw(ArgumentError("there is no input \"$name\""))
    serving(holder) do model
        @ccall library.ouro_counts_of_input(model::Ptr{Cvoid}, (index - 1)::Csize_t)::Counts
    end
end

function Interface(model::Ptr{Cvoid})
    inputs, outputs = 0:Int(@ask input_count model Csize_t)-1, 0:Int(@ask output_count model Csize_t)-1
    input(i) = unsafe_string(@ccall library.ouro_input_name(model::Ptr{Cvoid}, i::Csize_t)::Cstring)
    output(i) = unsafe_string(@ccall library.ouro_output_name(model::Ptr{Cvoid}, i::Csize_t)::Cstring)
    count(i) = Int(@ccall library.ouro_category_count(model::Ptr{Cvoid}, i::Csize_t)::Csize_t)
    category(i, k) = unsafe_string(
        @ccall library.ouro_category_name(model::Ptr{Cvoid}, i::Csize_t, k::Csize_t)::Cstring)
    absent(i) = (@ccall library.ouro_may_be_missing(model::Ptr{Cvoid}, i::Csize_t)::Cint) != 0
    bits(i) = Int(@ccall library.ouro_input_bits(model::Ptr{Cvoid}, i::Csize_t)::Cint)
    return Interface(
        length(inputs), length(outputs), input.(inputs), output.(outputs),
        @ask(arithmetic, model, Cstring), [String[category(i, k) for k in 0:count(i)-1] for i in inputs],
        absent.(inputs), @ask(needs_double, model, Cint) != 0, bits.(inputs),
        @ask(output_bits, model, Cint), @ask(spec_text, model, Cstring), @ask(digest, model, Cstring),
        @ask(notes, model, Cstring), @ask(backend_name, model, Cstring), @ask(kernel_name, model, Cstring))
end
