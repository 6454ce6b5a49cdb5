// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <kxx/memory.hpp>

namespace kxx {

// The base of what can be on one List.
template <typename T>
class ListNode : Pinned {
    template <typename>
    friend class List;

    T *previous_ = nullptr;
    T *next_ = nullptr;
};

// An intrusive, doubly linked list that owns its elements.
template <typename T>
class List : Pinned {
public:
    class Iterator {
    public:
        explicit Iterator(T *at) : at_(at) {}
        T &operator*() const { return *at_; }
        void operator++() { at_ = next(*at_); }
        bool operator==(const Iterator &) const = default;

    private:
        T *at_;
    };

    List() = default;
    ~List() { clear(); }

    bool empty() const { return !front_; }
    T *front() const { return front_; }
    T *back() const { return back_; }
    Iterator begin() const { return Iterator(front_); }
    Iterator end() const { return Iterator(nullptr); }
    static T *next(T &element) { return node(element).next_; }
    static T *previous(T &element) { return node(element).previous_; }

    // A null `position` means the front.
    void insert_after(T *position, Box<T> box)
    {
        T *element = box.release();
        T *&before = position ? node(*position).next_ : front_;
        T *&after = before ? node(*before).previous_ : back_;
        node(*element).previous_ = position;
        node(*element).next_ = before;
        before = element;
        after = element;
    }

    void push_back(Box<T> box) { insert_after(back_, move(box)); }

    Box<T> remove(T &element)
    {
        T *before = exchange(node(element).previous_, nullptr);
        T *after = exchange(node(element).next_, nullptr);
        (&element == front_ ? front_ : node(*before).next_) = after;
        (&element == back_ ? back_ : node(*after).previous_) = before;
        return Box<T>(&element);
    }

    Box<T> pop_front() { return front_ ? remove(*front_) : Box<T>(); }

    // Moves all of `other` to the back.
    void splice(List &other)
    {
        if (other.empty())
            return;
        node(*other.front_).previous_ = back_;
        (back_ ? node(*back_).next_ : front_) = exchange(other.front_, nullptr);
        back_ = exchange(other.back_, nullptr);
    }

    void clear()
    {
        while (!empty())
            pop_front();
    }

private:
    static ListNode<T> &node(T &element) { return element; }

    T *front_ = nullptr;
    T *back_ = nullptr;
};

} // namespace kxx
