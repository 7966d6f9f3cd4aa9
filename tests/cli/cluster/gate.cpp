// Stands in for a native witness generator that takes as long as a test likes. Beside itself, it
// adds a byte to NAME.starts, waits until NAME.open exists, and gives NAME.wtns as the witness.
#include <fstream>
#include <string>
#include <unistd.h>

int main(int, char **argv) {
    const std::string name = argv[0];
    const pid_t parent = getppid();
    std::ofstream(name + ".starts", std::ios::app) << '.';
    while (access((name + ".open").c_str(), F_OK) != 0) {
        if (getppid() != parent || access(argv[0], F_OK) != 0) return 1;
        usleep(10000);
    }
    std::ofstream(argv[2]) << std::ifstream(name + ".wtns").rdbuf();
}
