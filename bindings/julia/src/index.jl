# The learned index. Positions count from 1, as in Julia's arrays.

struct Span
    first::Csize_t
    past::Csize_t
end

"""
    Index(path_or_bytes, keys; require, signers, ...)

Exact lookups in sorted `UInt64` keys, of which it keeps a copy. Threads may share one. Without its
keys, nothing is known about its predictions, and it cannot search.
"""
mutable struct Index <: Handle
    handle::Ptr{Cvoid}
    const keys::Vector{UInt64}  # The runtime reads these, so they must not change.
    const keys_checked::Bool
    const key_count::Int
    const epsilon::Int
    const nbytes::Int
    const spec_text::String
    const digest::String
    const notes::String
    const kernel::String
end

function Index(source::Source, keys::Union{AbstractVector{<:Integer},Nothing}=nothing; options...)
    bytes, own = bytes_of(source; options...), UInt64[key for key in something(keys, ())]
    handle = GC.@preserve own load(; options...) do all, handle, message
        first_key = isnothing(keys) ? C_NULL : pointer(own)
        @ccall gc_safe=true library.ouro_index_load_memory(
            bytes::Ptr{UInt8}, length(bytes)::Csize_t, first_key::Ptr{Cvoid}, length(own)::Csize_t,
            all::Ref{Options}, handle::Ref{Ptr{Cvoid}}, message::Ptr{UInt8})::Cint
    end
    index = Index(handle, own, @ask(index_keys_checked, handle, Cint) != 0,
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
lower_bound(index::Index, key::Integer) =
    1 + Int(@ccall library.ouro_index_lower_bound(searchable(index)::Ptr{Cvoid}, key::UInt64)::Csize_t)

function lower_bound(index::Index, keys::AbstractVector{<:Integer})
    queries, found = convert(Vector{UInt64}, keys), Vector{Int}(undef, length(keys))
    @ccall gc_safe=true library.ouro_index_lower_bounds(
        searchable(index)::Ptr{Cvoid}, queries::Ptr{UInt64}, length(found)::Csize_t,
        found::Ptr{Int})::Cvoid
    return found .+= 1
end

as_range(span::Span) = Int(span.first)+1:Int(span.past)

"The positions of the keys from `low` to `high`, both included."
positions(index::Index, low::Integer, high::Integer) = as_range(
    @ccall library.ouro_index_range(searchable(index)::Ptr{Cvoid}, low::UInt64, high::UInt64)::Span)

"At most 2 × epsilon positions, in which a search for `key` ends where one in all keys would."
window(index::Index, key::Integer) =
    as_range(@ccall library.ouro_index_window(searchable(index)::Ptr{Cvoid}, key::UInt64)::Span)
