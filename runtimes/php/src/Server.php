<?php

declare(strict_types=1);

namespace Effission\Runtime;

/** The event loop. It relays between callers and workers, and has no time limit: the router owns those. */
final class Server
{
    private const CONNECTIONS_MAX = 700;
    private const LOAD_BYTES_MAX = 2 * 1024 * 1024;

    /** @var array<int, Connection> by socket */
    private array $connections = [];
    private readonly Workers $workers;
    /** @var array{resource, resource} a signal writes to the second, to wake the loop */
    private readonly array $alarm;
    private bool $draining = false;

    /**
     * @param resource|null $listener
     * @param resource|null $control the socket to a parent process, which this one must not outlive
     */
    public function __construct(
        private mixed $listener,
        private readonly mixed $control,
        private readonly Specialization $specialization,
    ) {
        $this->workers = new Workers();
        $this->alarm = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0);
        stream_set_blocking($this->alarm[1], false);
        pcntl_async_signals(true);
        foreach ([SIGTERM, SIGINT, SIGCHLD] as $signal) {
            pcntl_signal($signal, function (int $signal): void {
                $this->draining = $this->draining || $signal !== SIGCHLD;
                @fwrite($this->alarm[1], '!');
            });
        }
    }

    /** Returns only in a new worker. */
    public function run(): Worker
    {
        if ($this->control !== null) {
            $port = substr(strrchr(stream_socket_get_name($this->listener, false), ':'), 1);
            fwrite($this->control, "listening $port\n");
        }
        while (true) {
            $this->workers->reap();
            $waiting = array_filter(array_map($this->advance(...), $this->connections));
            $this->exitIfDrained();
            $target = $this->specialization->target;
            $short = $target !== null && ($waiting !== [] || $this->workers->wantsSpare());
            $before = count($this->workers->all);
            if ($short && $this->workers->idle() === null && ($channel = $this->workers->fork()) !== null) {
                $this->leaveBehind();

                return new Worker($channel, $target, checks: $this->specialization->isLoading());
            }
            $forked = count($this->workers->all) > $before;
            // A fork that failed is tried again shortly. A signal just before the wait is handled only once it ends.
            $this->await($forked ? 0 : ($short ? 50_000 : 900_000));
        }
    }

    /** Takes the connection's request as far as it can go; true if it then waits for a worker. */
    private function advance(Connection $connection): bool
    {
        try {
            while (!$connection->closing && $this->step($connection)) {
                // The next request may be in the buffer already.
            }
        } catch (HttpError $error) {
            $connection->worker?->callerLeft();
            $connection->answer($error->getCode(), $error->getMessage());
        }
        $cutShort = $connection->worker?->isStarved() ?? ($connection->head === null || $this->isOwn($connection));
        if ($connection->inputEnded && $cutShort && !$this->specialization->isLoading()) {
            $connection->closing = true;
        }
        if ($connection->closing && $connection->unsentBytes() === 0) {
            $connection->worker?->callerLeft();
            unset($this->connections[(int) $connection->socket]);
            fclose($connection->socket);
        }
        $open = !$connection->closing && $connection->head !== null;

        return $open && $connection->worker === null && !$this->isOwn($connection);
    }

    /** True if the server itself answers the request. */
    private function isOwn(Connection $connection): bool
    {
        return $this->specialization->target === null
            || Specialization::isLoadRequest($connection->head['method'], $connection->head['target']);
    }

    /** True if a request was answered. */
    private function step(Connection $connection): bool
    {
        if ($connection->head === null) {
            $connection->head = $connection->reader->head();
            if ($connection->head === null) {
                return false;
            }
            if ($connection->head['expectsContinue']) {
                $connection->send("HTTP/1.1 100 Continue\r\n\r\n");
            }
        }
        if ($connection->worker === null && $this->isOwn($connection)) {
            return $this->answerOwn($connection);
        }
        if ($connection->worker === null && !$this->specialization->isLoading()) {
            $this->workers->idle()?->begin($connection);
        }
        $connection->worker?->feed($connection->reader);

        return false;
    }

    private function answerOwn(Connection $connection): bool
    {
        $connection->body .= $connection->reader->body();
        if (strlen($connection->body) > self::LOAD_BYTES_MAX) {
            throw new HttpError('the load request is too large', 413);
        }
        if (!$connection->reader->bodyEnded()) {
            return false;
        }
        ['method' => $method, 'target' => $target] = $connection->head;
        $reply = Specialization::isLoadRequest($method, $target)
            ? $this->specialization->load($target, $connection->body)
            : [500, 'Generic container: no requests supported'];
        if ($reply !== null) {
            $connection->answer(...$reply);
        }

        return $reply !== null;
    }

    /** Waits until some socket is ready, and moves its bytes. */
    private function await(int $microseconds): void
    {
        $accepts = count($this->connections) < self::CONNECTIONS_MAX;
        $read = array_filter([$this->alarm[0], $this->control, $accepts ? $this->listener : null]);
        [$write, $none, $workers] = [[], null, []];
        foreach ($this->connections as $connection) {
            if ($connection->wantsInput()) {
                $read[] = $connection->socket;
            }
            if ($connection->unsentBytes() > 0) {
                $write[] = $connection->socket;
            }
        }
        foreach ($this->workers->all as $worker) {
            $workers[(int) $worker->channel->socket] = $worker;
            if ($worker->wantsOutput()) {
                $read[] = $worker->channel->socket;
            }
            if ($worker->channel->unsentBytes() > 0) {
                $write[] = $worker->channel->socket;
            }
        }
        if (!@stream_select($read, $write, $none, 0, $microseconds)) {
            return;
        }
        foreach ($write as $socket) {
            isset($workers[(int) $socket])
                ? $workers[(int) $socket]->channel->flush()
                : $this->connections[(int) $socket]->send();
        }
        foreach ($read as $socket) {
            match (true) {
                isset($workers[(int) $socket]) => $workers[(int) $socket]->receive($this->specialization),
                $socket === $this->listener => $this->accept(),
                $socket === $this->alarm[0] => fread($socket, 8192),
                $socket === $this->control => $this->exitIfOrphaned(),
                default => $this->connections[(int) $socket]->receive(),
            };
        }
    }

    private function accept(): void
    {
        $socket = @stream_socket_accept($this->listener, 0, $address);
        if ($socket !== false) {
            $this->connections[(int) $socket] = new Connection($socket, (string) $address);
        }
    }

    private function exitIfOrphaned(): void
    {
        if ((string) @fread($this->control, 64) === '') {
            $this->workers->kill();
            exit(0);
        }
    }

    private function exitIfDrained(): void
    {
        if (!$this->draining) {
            return;
        }
        if ($this->listener !== null) {
            fclose($this->listener);
            $this->listener = null;
        }
        foreach ($this->connections as $connection) {
            if ($connection->head !== null || $connection->unsentBytes() > 0) {
                return;
            }
        }
        $this->workers->kill();
        exit(0);
    }

    /** In a new worker: gives up all that is the server's. */
    private function leaveBehind(): void
    {
        // A signal to the whole process group must not end a call. SIG_IGN would pass on to the programs that the
        // function starts, and it could then not terminate them.
        foreach ([SIGTERM, SIGINT] as $signal) {
            pcntl_signal($signal, static fn () => null);
        }
        pcntl_signal(SIGCHLD, SIG_DFL);
        $sockets = [$this->listener, $this->control, ...$this->alarm, ...array_column($this->connections, 'socket')];
        array_map('fclose', array_filter($sockets));
        $this->connections = [];
    }
}
