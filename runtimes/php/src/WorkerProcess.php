<?php

declare(strict_types=1);

namespace Effission\Runtime;

/** The server's view of one worker. */
final class WorkerProcess
{
    public bool $loaded = false;
    public bool $busy = false;
    public bool $gone = false;
    /** Null also while the worker runs on for a caller that has left. */
    private ?Connection $caller = null;
    private bool $uploading = false;
    private bool $responding = false;

    public function __construct(public readonly int $pid, public readonly Channel $channel)
    {
    }

    public function begin(Connection $caller): void
    {
        [$this->caller, $caller->worker] = [$caller, $this];
        [$this->busy, $this->uploading, $this->responding] = [true, true, false];
        $this->channel->send(Channel::HEAD, serialize([...$caller->head, 'peer' => $caller->peer]));
    }

    /** Passes on as much of the request's body as the worker has room for. */
    public function feed(RequestReader $reader): void
    {
        if (!$this->uploading || $this->channel->unsentBytes() > 0) {
            return;
        }
        $piece = $reader->body();
        $this->uploading = !$reader->bodyEnded();
        if ($piece !== '' || !$this->uploading) {
            $this->channel->send($this->uploading ? Channel::BODY : Channel::COMPLETE, $piece);
        }
    }

    /** True if the worker waits for more of the body than the caller has sent. */
    public function isStarved(): bool
    {
        return $this->uploading && $this->channel->unsentBytes() === 0;
    }

    public function wantsOutput(): bool
    {
        return ($this->caller?->unsentBytes() ?? 0) < Connection::BACKLOG_BYTES;
    }

    public function callerLeft(): void
    {
        if ($this->uploading) {
            $this->channel->send(Channel::ABANDONED);
        }
        $this->caller->worker = null;
        [$this->caller, $this->uploading] = [null, false];
    }

    public function receive(Specialization $specialization): void
    {
        $open = $this->channel->fill();
        while (!$this->gone && ([$type, $payload] = $this->channel->next()) !== null) {
            match ($type) {
                Channel::LOADED, Channel::LOADED_AND_EXIT => $this->didLoad($specialization),
                Channel::LOAD_FAILED => $this->loadFailed($specialization, $payload),
                Channel::DATA => $this->relay($payload),
                Channel::END, Channel::END_AND_EXIT => $this->finish($payload),
            };
            $this->gone = $this->gone || $type === Channel::LOADED_AND_EXIT || $type === Channel::END_AND_EXIT;
        }
        if (!$open && !$this->gone) {
            $specialization->failed('PHP died while it loaded the function');
            $this->died();
        }
    }

    private function didLoad(Specialization $specialization): void
    {
        $this->loaded = true;
        $specialization->loaded();
    }

    private function loadFailed(Specialization $specialization, string $cause): void
    {
        $specialization->failed($cause);
        $this->died();
    }

    private function relay(string $bytes): void
    {
        // With its channel closed, a worker that streams to nobody ends at its next write.
        $this->gone = $this->caller === null;
        $this->responding = true;
        $this->caller?->send($bytes);
    }

    private function finish(string $bytes): void
    {
        $this->caller?->finish($bytes);
        [$this->caller, $this->busy] = [null, false];
    }

    private function died(): void
    {
        $this->gone = true;
        if ($this->caller !== null && $this->responding) {
            // Without its last chunk, the response cannot pass for whole.
            $this->caller->closing = true;
            $this->caller->finish('');
        } else {
            $this->caller?->answer(500, 'Internal server error');
        }
        $this->caller = null;
    }
}
