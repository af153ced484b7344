<?php

declare(strict_types=1);

namespace Effission\Runtime;

use Psr\Http\Message\StreamInterface;

/** A body, in memory while it is small. */
final class Stream implements StreamInterface
{
    private const MEMORY_BYTES_MAX = 2 * 1024 * 1024;

    private bool $maySpill = true;

    /** @param resource|null $resource */
    private function __construct(private mixed $resource)
    {
    }

    public static function temporary(string $content = ''): self
    {
        $stream = new self(fopen('php://memory', 'r+'));
        $stream->write($content);
        $stream->rewind();

        return $stream;
    }

    /** The whole body once more, from its start, leaving this one's position as it is. */
    public function copy(): self
    {
        $copy = self::temporary();
        if ($this->resource !== null) {
            $position = $this->tell();
            for ($this->rewind(); !$this->eof();) {
                $copy->write($this->read(Reply::HELD_BYTES_MAX));
            }
            $this->seek($position);
            $copy->rewind();
        }

        return $copy;
    }

    public function __toString(): string
    {
        return $this->resource === null ? '' : (string) stream_get_contents($this->resource, null, 0);
    }

    public function close(): void
    {
        $this->resource = null;
    }

    /** @return resource|null */
    public function detach(): mixed
    {
        [$resource, $this->resource] = [$this->resource, null];

        return $resource;
    }

    public function getSize(): ?int
    {
        return $this->resource === null ? null : fstat($this->resource)['size'];
    }

    public function tell(): int
    {
        return (int) ftell($this->open());
    }

    public function eof(): bool
    {
        return $this->resource === null || $this->tell() >= $this->getSize();
    }

    public function isSeekable(): bool
    {
        return $this->resource !== null;
    }

    public function seek(mixed $offset, mixed $whence = SEEK_SET): void
    {
        if (fseek($this->open(), (int) $offset, (int) $whence) !== 0) {
            throw new \RuntimeException("cannot seek to $offset");
        }
    }

    public function rewind(): void
    {
        $this->seek(0);
    }

    public function isWritable(): bool
    {
        return $this->resource !== null;
    }

    public function write(mixed $string): int
    {
        $text = (string) $string;
        if ($this->maySpill && $this->tell() + strlen($text) > self::MEMORY_BYTES_MAX) {
            $this->spill();
        }
        if (fwrite($this->open(), $text) !== strlen($text)) {
            throw new \RuntimeException('cannot write the body: is the temporary folder full?');
        }

        return strlen($text);
    }

    public function isReadable(): bool
    {
        return $this->resource !== null;
    }

    public function read(mixed $length): string
    {
        return (string) stream_get_contents($this->open(), (int) $length);
    }

    public function getContents(): string
    {
        return (string) stream_get_contents($this->open());
    }

    public function getMetadata(mixed $key = null): mixed
    {
        $metadata = $this->resource === null ? [] : stream_get_meta_data($this->resource);

        return $key === null ? $metadata : $metadata[$key] ?? null;
    }

    /** Moves to a file with no name. That of `php://temp` has one, and stays for ever when a worker is killed. */
    private function spill(): void
    {
        $this->maySpill = false;
        $path = sys_get_temp_dir() . '/effission-body-' . bin2hex(random_bytes(8));
        $file = @fopen($path, 'x+');
        if ($file === false) {
            return;
        }
        unlink($path);
        [$position, $held, $this->resource] = [$this->tell(), (string) $this, $file];
        $this->write($held);
        $this->seek($position);
    }

    /** @return resource */
    private function open(): mixed
    {
        return $this->resource ?? throw new \RuntimeException('the stream is closed');
    }
}
