<?php

declare(strict_types=1);

namespace Effission\Runtime;

/** The fields and files of a submitted form. */
final class Form
{
    /**
     * @param array<mixed> $fields
     * @param array<mixed> $files UploadedFile objects, nested as the names of their fields say
     */
    private function __construct(public readonly array $fields, public readonly array $files = [])
    {
    }

    /** Null for a body of any other type, which is left unread. */
    public static function parse(string $contentType, Stream $body): ?self
    {
        $type = strtolower(trim(explode(';', $contentType)[0]));
        if ($type === 'application/x-www-form-urlencoded') {
            return new self(self::query((string) $body));
        }
        $boundary = '/boundary=(?|"([^"]+)"|([^;\s]+))/i';
        if ($type === 'multipart/form-data' && preg_match($boundary, $contentType, $found) === 1) {
            return self::multipart($found[1], (string) $body);
        }

        return null;
    }

    /** @return array<mixed> */
    public static function query(string $text): array
    {
        parse_str($text, $values);

        return $values;
    }

    private static function multipart(string $boundary, string $body): self
    {
        [$fields, $files] = [[], []];
        foreach (array_slice(explode("\r\n--$boundary", "\r\n$body"), 1, -1) as $part) {
            [$head, $content] = explode("\r\n\r\n", $part, 2) + [1 => ''];
            [$name, $filename] = [self::parameter('name', $head), self::parameter('filename', $head)];
            if ($name !== null && $filename === null) {
                $fields[] = [$name, $content];
            } elseif ($name !== null) {
                $type = preg_match('/^content-type:\s*([^\r\n]+)/im', $head, $found) === 1 ? $found[1] : null;
                $files[] = [$name, new UploadedFile($content, $filename, $type)];
            }
        }

        return new self(self::nest($fields), self::nest($files));
    }

    private static function parameter(string $name, string $head): ?string
    {
        $pattern = '/^content-disposition:.*?;\s*' . $name . '=(?|"([^"]*)"|([^;\s]+))/im';

        return preg_match($pattern, $head, $found) === 1 ? $found[1] : null;
    }

    /**
     * PHP's own parser places each value, so that names such as `a[b][]` mean what they always do.
     *
     * @param list<array{string, mixed}> $pairs
     * @return array<mixed>
     */
    private static function nest(array $pairs): array
    {
        $numbered = array_map(fn (int $i): string => urlencode($pairs[$i][0]) . "=$i", array_keys($pairs));
        $tree = self::query(implode('&', $numbered));
        array_walk_recursive($tree, function (mixed &$value) use ($pairs): void {
            $value = $pairs[(int) $value][1];
        });

        return $tree;
    }
}
