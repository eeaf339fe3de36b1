# The learned index. Positions count from 1, as in Julia's arrays.

struct Span
    first::Csize_t
    past::Csize_t
end

const KEY_TYPES = (UInt64, Int64, Float64, String)  # In the order of ouro_key_type.
const OneKey = Union{Real,AbstractString}

struct KeyArray
    type::Cint
    count::Csize_t
    data::Ptr{Cvoid}
end

# A copy of some keys, as the runtime reads them.
struct Keys
    own::Vector
    array::Vector
    raw::KeyArray
end

function Keys(T::Type, keys::AbstractVector)
    own = T[key for key in keys]
    T == Float64 && !all(own .== keys) && throw(ArgumentError("a key is NaN, or not a Float64"))
    array = T == String ? [(pointer(key), Csize_t(sizeof(key))) for key in own] : own
    return Keys(own, array, KeyArray(findfirst(==(T), KEY_TYPES) - 1, length(own), pointer(array)))
end

"""
    Index(path_or_bytes, keys; require, signers, ...)

Exact lookups in sorted keys, of which it keeps a copy. Threads may share one. Without its keys,
nothing is known about its predictions, and it cannot search.
"""
mutable struct Index <: Handle
    handle::Ptr{Cvoid}
    const keys::Union{Keys,Nothing}  # The runtime reads these, so they must not change.
    const key_type::Type
    const keys_checked::Bool
    const key_count::Int
    const epsilon::Int
    const nbytes::Int
    const spec_text::String
    const digest::String
    const notes::String
    const kernel::String
end

function Index(source::Source, keys::Union{AbstractVector,Nothing}=nothing; options...)
    bytes = bytes_of(source; options...)
    own = isnothing(keys) ? nothing : Keys(Index(bytes; options...).key_type, keys)
    raw = isnothing(own) ? C_NULL : Ref(own.raw)
    handle = GC.@preserve own load(; options...) do all, handle, message
        @ccall gc_safe=true library.ouro_index_open_memory(
            bytes::Ptr{UInt8}, length(bytes)::Csize_t, raw::Ptr{KeyArray}, all::Ref{Options},
            handle::Ref{Ptr{Cvoid}}, message::Ptr{UInt8})::Cint
    end
    return owner(handle, own)
end

"""
    build_index(keys; epsilon=16)

A checked index over sorted unsigned or signed integers, floats or strings.
"""
function build_index(keys::AbstractVector{T}; epsilon::Integer=16) where {T<:OneKey}
    own = Keys(T <: Unsigned ? UInt64 : T <: Integer ? Int64 : T <: Real ? Float64 : String, keys)
    handle = GC.@preserve own load() do all, handle, message
        @ccall gc_safe=true library.ouro_index_build(
            own.raw::Ref{KeyArray}, epsilon::Csize_t, all::Ref{Options}, handle::Ref{Ptr{Cvoid}},
            message::Ptr{UInt8})::Cint
    end
    return owner(handle, own)
end

function owner(handle::Ptr{Cvoid}, own::Union{Keys,Nothing})
    index = Index(handle, own, KEY_TYPES[1+@ask(index_key_type, handle, Cint)],
                  @ask(index_keys_checked, handle, Cint) != 0,
                  @ask(index_key_count, handle, Csize_t), @ask(index_epsilon, handle, Csize_t),
                  @ask(index_bytes, handle, Csize_t), @ask(index_spec_text, handle, Cstring),
                  @ask(index_digest, handle, Cstring), @ask(index_notes, handle, Cstring),
                  @ask(index_kernel_name, handle, Cstring))
    return finalizer(index) do dead
        @ask index_free dead Cvoid
        dead.handle = C_NULL
    end
end

Base.length(index::Index) = index.key_count
Base.show(io::IO, index::Index) = print(io, "Index(", length(index), " keys)")

searchable(index) = index.keys_checked ? alive(index) :
    throw(ArgumentError("the index was loaded without its keys, so it cannot search them"))

"""
    lower_bound(index, key_or_keys)

The position of the first key that is not below it, as `searchsortedfirst` gives.
"""
lower_bound(index::Index, key::OneKey) = only(lower_bound(index, [key]))
lower_bound(index::Index, keys::AbstractVector) = search(index, keys, false) .+= 1

refuse(status) = status == 0 || throw(Error(reason(status), "the keys cannot be searched", nothing))

function search(index::Index, keys::AbstractVector, or_equal::Bool)
    queries, found = Keys(index.key_type, keys), Vector{Int}(undef, length(keys))
    GC.@preserve queries refuse(@ccall gc_safe=true library.ouro_index_search(
        searchable(index)::Ptr{Cvoid}, queries.raw::Ref{KeyArray}, or_equal::Cint,
        found::Ptr{Int})::Cint)
    return found
end

"The positions of the keys from `low` to `high`, both included."
positions(index::Index, low::OneKey, high::OneKey) =
    lower_bound(index, low):only(search(index, [high], true))

"At most 2 × epsilon positions, in which a search for `key` ends where one in all keys would."
function window(index::Index, key::OneKey)
    query, span = Keys(index.key_type, [key]), Ref(Span(0, 0))
    GC.@preserve query refuse(@ccall library.ouro_index_windows(
        searchable(index)::Ptr{Cvoid}, query.raw::Ref{KeyArray}, span::Ref{Span})::Cint)
    return Int(span[].first)+1:Int(span[].past)
end

"Its bundle, with no signature."
bundle(index::Index) = written() do buffer, size, message
    @ccall library.ouro_index_serialize(alive(index)::Ptr{Cvoid}, buffer::Ptr{UInt8},
                                        size::Ref{Csize_t}, message::Ptr{UInt8})::Cint
end
