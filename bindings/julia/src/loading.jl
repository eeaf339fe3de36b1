# Models and slots. Checking can take seconds, so those calls let the garbage collector run.

const Source = Union{AbstractString,AbstractVector{UInt8}}

# Buffers are measured against the counts, since a caller could change the vectors of names.
abstract type Answers end

"""
    Model(path_or_bytes; require, clamp, ...)

A bundle that the checker has accepted. The keywords are the fields of `ouro_options`. Threads may
share one. `finalize(model)` frees it early, and must not run while another thread uses it.
"""
mutable struct Model <: Answers
    handle::Ptr{Cvoid}
    const input_count::Int
    const output_count::Int
    const inputs::Vector{String}
    const outputs::Vector{String}
    const arithmetic::String
    const categories::Vector{Vector{String}}  # Of each input, in the order of their codes from 0.
    const needs_double::Bool
    const spec_text::String
    const input_bits::Vector{Int}
    const output_bits::Int
end

"""
    Slot(path_or_bytes; require, clamp, ...)

A model that `replace!` can replace while other threads infer. Each call is answered by one model.
"""
mutable struct Slot <: Answers
    handle::Ptr{Cvoid}
    const input_count::Int
    const output_count::Int
    const inputs::Vector{String}
    const outputs::Vector{String}
    const arithmetic::String
    const categories::Vector{Vector{String}}  # Of each input, in the order of their codes from 0.
    const needs_double::Bool
end

# Passing the object, and not its handle, keeps it alive during a call.
Base.unsafe_convert(::Type{Ptr{Cvoid}}, holder::Answers) = holder.handle

function Base.show(io::IO, holder::Answers)
    inputs, outputs = join(holder.inputs, ", "), join(holder.outputs, ", ")
    print(io, typeof(holder), "(", inputs, " -> ", outputs, ")")
end

function Model(source::Source; options...)
    handle = load(Model, source; options...)
    shared = interface(handle)
    spec_text = unsafe_string(@ccall library.ouro_spec_text(handle::Ptr{Cvoid})::Cstring)
    bits(i) = @ccall library.ouro_input_bits(handle::Ptr{Cvoid}, (i - 1)::Csize_t)::Cint
    output_bits = @ccall library.ouro_output_bits(handle::Ptr{Cvoid})::Cint
    model = Model(handle, shared..., spec_text, bits.(1:shared.input_count), output_bits)
    return finalizer(model) do dead
        @ccall library.ouro_free(dead::Ptr{Cvoid})::Cvoid
        dead.handle = C_NULL
    end
end

function Slot(source::Source; options...)
    handle = load(Slot, source; options...)
    lease = Ref(@ccall library.ouro_slot_acquire(handle::Ptr{Cvoid})::Lease)
    slot = Slot(handle, interface(lease[].model)...)
    @ccall library.ouro_slot_release(lease::Ref{Lease})::Cvoid
    return finalizer(slot) do dead
        @ccall library.ouro_slot_free(dead::Ptr{Cvoid})::Cvoid
        dead.handle = C_NULL
    end
end

"""
    replace!(slot, path_or_bytes)

Check a bundle with the slot's options, and serve it. If this throws, the old model still serves.
"""
function Base.replace!(slot::Slot, path::AbstractString)
    checked() do message
        @ccall gc_safe=true library.ouro_slot_replace(
            slot::Ptr{Cvoid}, path::Cstring, message::Ptr{UInt8})::Cint
    end
    return slot
end

function Base.replace!(slot::Slot, source::AbstractVector{UInt8})
    bytes = Vector{UInt8}(source)
    checked() do message
        @ccall gc_safe=true library.ouro_slot_replace_memory(
            slot::Ptr{Cvoid}, bytes::Ptr{UInt8}, length(bytes)::Csize_t, message::Ptr{UInt8})::Cint
    end
    return slot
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

function load(kind, source; require=nothing, kernel=nothing, work_limit=0, max_bytes=0,
              clamp::Bool=false, allow_real::Bool=false, backend=nothing, onnxruntime=nothing,
              device=0, threads=0, compare_every=0, unknown_as_missing::Bool=false)
    texts = Any[isnothing(text) ? C_NULL : String(text::AbstractString)
                for text in (require, kernel, backend, onnxruntime)]
    handle = Ref(C_NULL)
    GC.@preserve texts begin
        # The conversion refuses a null character, where C would stop reading.
        c = [text isa String ? Base.unsafe_convert(Cstring, text) : Cstring(text) for text in texts]
        options = Options(sizeof(Options), c[1], c[2], work_limit, max_bytes, clamp, allow_real,
                          c[3], c[4], device, threads, compare_every, unknown_as_missing)
        checked(message -> call_load(kind, source, options, handle, message))
    end
    return handle[]
end

function checked(call)
    message = zeros(UInt8, MESSAGE_BYTES)
    status = call(message)
    status == 0 && return
    throw(Error(reason(status), String(message[1:findfirst(iszero, message)-1]), nothing))
end

function interface(model::Ptr{Cvoid})
    input(i) = @ccall library.ouro_input_name(model::Ptr{Cvoid}, (i - 1)::Csize_t)::Cstring
    output(i) = @ccall library.ouro_output_name(model::Ptr{Cvoid}, (i - 1)::Csize_t)::Cstring
    input_count = Int(@ccall library.ouro_input_count(model::Ptr{Cvoid})::Csize_t)
    output_count = Int(@ccall library.ouro_output_count(model::Ptr{Cvoid})::Csize_t)
    arithmetic = unsafe_string(@ccall library.ouro_arithmetic(model::Ptr{Cvoid})::Cstring)
    inputs, outputs = unsafe_string.(input.(1:input_count)), unsafe_string.(output.(1:output_count))
    count(i) = @ccall library.ouro_category_count(model::Ptr{Cvoid}, (i - 1)::Csize_t)::Csize_t
    category(i, k) = @ccall library.ouro_category_name(
        model::Ptr{Cvoid}, (i - 1)::Csize_t, (k - 1)::Csize_t)::Cstring
    categories = [String[unsafe_string(category(i, k)) for k in 1:count(i)] for i in 1:input_count]
    needs_double = (@ccall library.ouro_needs_double(model::Ptr{Cvoid})::Cint) != 0
    return (; input_count, output_count, inputs, outputs, arithmetic, categories, needs_double)
end
