// The two functions of a test's data_utils.h, for a test that has left its repository.
#pragma once

#include <fstream>
#include <iostream>
#include <string>

// `size` becomes the number of bytes read. An empty file, or one past `capacity`, is a failure.
inline bool ReadFile(const std::string& path, size_t& size, void* buffer, size_t capacity) {
    std::ifstream file(path, std::ios::binary);
    const size_t count = file.read(static_cast<char*>(buffer), capacity).gcount();
    if (count && file.peek() == EOF) {
        size = count;
        return true;
    }
    std::cerr << "ReadFile failed: " << path << " is missing, empty or too long\n";
    return false;
}

inline bool WriteFile(const std::string& path, const void* buffer, size_t size) {
    std::ofstream file(path, std::ios::binary);
    return file.write(static_cast<const char*>(buffer), size).flush().good();
}
